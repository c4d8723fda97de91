#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Normalize::shape(Operands operands) { return operands[0]; }

NodeId Normalize::gradient(int /*operand*/, ReverseWalk& walk) {
  return walk.add(backward::ThroughNormalize{walk.node()}, {walk.gradient()});
}

}  // namespace sprintnn::node
