#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Activate::shape(Operands operands) const {
  function.check_arguments();
  return operands[0];
}

NodeId Activate::gradient(int /*operand*/, ReverseWalk& walk) {
  return walk.add(backward::TimesSlope{walk.node()}, {walk.gradient()});
}

}  // namespace sprintnn::node
