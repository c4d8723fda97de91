// The loops of the nodes that mix elements. Each gives the body of a function in C that writes `y`. Going
// forward it reads `x`. Going back it reads `g`, the gradient by the node's value.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/periodic_columns.hpp"
#include "core/window.hpp"
#include "formats/c/source.hpp"

namespace sprintnn::c {

enum class Direction { forward, backward };

/// A dense layer's weights with a row for each input, padded so that a compiler can use whole vectors.
std::vector<float> transposed_weights(std::span<const float> weights, Index outputs);

/// It reads such `weights`, and going forward `biases`.
std::string dense_loops(const Source& source, Index inputs, Index outputs, Direction direction);

/// It reads `weights`, and going forward `biases`.
std::string convolution_loops(const Window& window, const MapShape& from, const MapShape& to,
                              Direction direction);

/// The maximum reads `x` going back too.
std::string pool_loops(bool maximum, const Window& window, const MapShape& from, const MapShape& to,
                       Direction direction);

/// It reads `weights`, the gains as `biases`, and `x`, either way.
std::string periodic_loops(const PeriodicColumns& columns, Index inputs, Direction direction);

/// It reads `x` going back too.
std::string normalize_loops(Index size, Direction direction);

}  // namespace sprintnn::c
