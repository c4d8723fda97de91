#include "core/fail.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Dropout::shape(Operands operands) const {
  if (!(share >= 0 && share < 1)) fail<OptionError>("dropout must be at least 0 and below 1");
  return operands[0];
}

NodeId Dropout::gradient(int /*operand*/, ReverseWalk& walk) {
  return walk.add(backward::TimesSlope{walk.node()}, {walk.gradient()});
}

}  // namespace sprintnn::node
