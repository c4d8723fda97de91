#include "core/fail.hpp"
#include "net/nodes/window_shape.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Convolution::shape(Operands operands) const {
  if (channels < 1 || channels > kMostUnits)
    fail<OptionError>("it must have from 1 to {} channels, not {}", kMostUnits, channels);
  return slid_shape(window, operands[0], channels);
}

std::vector<Index> Convolution::weight_shape(const Shape& operand) const {
  return {channels, operand.maps.channels, window.y.size, window.x.size};
}

NodeId Convolution::gradient(int /*operand*/, ReverseWalk& walk) {
  return walk.add(backward::ThroughWindow{walk.node()}, {walk.gradient()});
}

}  // namespace sprintnn::node
