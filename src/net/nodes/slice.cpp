#include "core/fail.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Slice::shape(Operands operands) const {
  if (first < 0 || count < 1 || Index{first} + count > operands[0].size)
    fail<OptionError>("it cannot take {} values from place {} of {}", count, first, operands[0].size);
  return {count};
}

NodeId Slice::gradient(int /*operand*/, ReverseWalk& walk) const {
  return walk.add(backward::PadWithZeros{first}, {walk.gradient()});
}

}  // namespace sprintnn::node
