#pragma once

#include <bit>

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace sprintnn::cuda {

/// The shifts and scales of inputs that a network takes as they are.
class NoScaling {
 public:
  NoScaling(const Gpu& gpu, int inputs)
      : zeros_(gpu, round_up(inputs, kTile) * sizeof(float)),
        ones_(gpu, round_up(inputs, kTile) * sizeof(float)) {
    ones_.fill(std::bit_cast<unsigned>(1.0F));
  }

  /// The caller adds the arrays.
  [[nodiscard]] DeviceSamples samples() const {
    DeviceSamples samples{};
    samples.shift = zeros_.as<float>();
    samples.scale = ones_.as<float>();
    return samples;
  }

 private:
  Buffer zeros_;
  Buffer ones_;
};

}  // namespace sprintnn::cuda
