#include <stdexcept>
#include "core/fail.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Combine::shape(Operands operands) {
  const Shape& left = operands[0];
  const Shape& right = operands[1];
  const bool maps = left.holds_maps() && right.holds_maps();
  if (maps ? left != right : left.size != right.size)
    fail<OptionError>("its operands must have one shape, and have {} and {} values", left.text(),
                      right.text());
  return maps ? left : Shape{left.size};
}

NodeId Combine::gradient(int operand, ReverseWalk& walk) const {
  using enum BinaryFunction;
  const NodeId gradient = walk.gradient();
  const NodeId left = walk.operand(0);
  const NodeId right = walk.operand(1);
  const auto times = [&](float factor, NodeId value) {
    return walk.add(Activate{{UnaryFunction::Kind::affine, {factor, 0}}}, {value});
  };
  switch (function) {
    case add:
      return gradient;
    case subtract:
      return operand == 0 ? gradient : times(-1, gradient);
    case multiply:
      return walk.combine(multiply, gradient, operand == 0 ? right : left);
    case divide: {
      const NodeId by_left = walk.combine(divide, gradient, right);
      return operand == 0 ? by_left : times(-1, walk.combine(multiply, by_left, walk.node()));
    }
    case minimum:
    case maximum: {
      // A tie goes to the left operand, so that the two shares always add up to the gradient.
      const NodeId takes_right =
          function == maximum ? walk.combine(greater, right, left) : walk.combine(greater, left, right);
      const NodeId by_right = walk.combine(multiply, gradient, takes_right);
      return operand == 0 ? walk.combine(subtract, gradient, by_right) : by_right;
    }
    case greater:
      return times(0, gradient);
  }
  throw std::logic_error("unknown function");
}

}  // namespace sprintnn::node
