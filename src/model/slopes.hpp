// The derivatives of what a model does before and after its networks.
#pragma once

#include <span>

#include "core/input_map.hpp"
#include "data/targets.hpp"

namespace sprintnn {

/// The derivative of `encode_input` by the value that it reads.
float input_slope(const InputMap& map, int input, float value);

/// The derivatives of one of a row's decoded `values` by the network's `outputs`.
void decoding_slopes(const TargetEncoding& encoding, std::span<const float> outputs,
                     std::span<const float> values, std::size_t column, std::span<float> slopes);

}  // namespace sprintnn
