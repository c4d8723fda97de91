#pragma once

#include "net/nodes.hpp"

namespace sprintnn::node {

/// The part of the shape rule that convolution and pooling share: `channels` maps with a value for each place
/// of the window.
Shape slid_shape(const Window& window, const Shape& operand, int channels);

}  // namespace sprintnn::node
