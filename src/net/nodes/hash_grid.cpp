#include "core/fail.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape HashGrid::shape(Operands operands) const {
  if (operands[0].size != grid.axes)
    fail<OptionError>("it has {} axes, and is given {} inputs", grid.axes, operands[0].size);
  return {grid.outputs()};
}

NodeId HashGrid::gradient(int /*operand*/, ReverseWalk& walk) {
  return walk.add(backward::ThroughGrid{walk.node()}, {walk.gradient()});
}

}  // namespace sprintnn::node
