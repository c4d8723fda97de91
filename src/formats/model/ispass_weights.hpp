// The four weight files of NN, the digit recogniser of the ISPASS 2009 benchmark suite.
#pragma once

#include <filesystem>
#include <vector>

#include "core/input_map.hpp"
#include "net/network.hpp"

namespace sprintnn {

constexpr int kDigitSide = 28;

/// How a picture is laid on the network's canvas of 29 × 29.
enum class DigitCanvas {
  fitting,  ///< At row 1 and column 1, as 1 - pixel / 128, which suits the weights.
  legacy    ///< At row 0 and column 0, as 1 - pixel / 256, as the original program does.
};

/// Takes pictures of 28 × 28 bytes, and gives ten scores: near 1 for the digit shown, and near -1 for the
/// others.
struct DigitRecogniser {
  Network network;
  InputMap input_map;
  std::vector<float> parameters;
};

/// From lw1.wei to lw4.wei in `folder`.
DigitRecogniser read_ispass_weights(const std::filesystem::path& folder, DigitCanvas canvas);

}  // namespace sprintnn
