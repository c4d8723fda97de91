#include "core/fail.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Concatenate::shape(Operands operands) {
  if (!operands[0].holds_maps() || !operands[1].holds_maps()) return {operands[0].size + operands[1].size};
  const MapShape& left = operands[0].maps;
  const MapShape& right = operands[1].maps;
  if (left.height != right.height || left.width != right.width) {
    fail<OptionError>("it cannot join maps of {} and {}; keep their height and width, as with pad=same",
                      left.text(), right.text());
  }
  return Shape::of({left.channels + right.channels, left.height, left.width});
}

NodeId Concatenate::gradient(int operand, ReverseWalk& walk) {
  return walk.add(Slice{operand == 0 ? 0 : walk.operand_size(0), walk.operand_size(operand)},
                  {walk.gradient()});
}

}  // namespace sprintnn::node
