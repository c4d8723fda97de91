#include "core/fail.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Dense::shape(Operands /*operands*/) const {
  if (units < 1 || units > kMostUnits)
    fail<OptionError>("it must have from 1 to {} units, not {}", kMostUnits, units);
  return {units};
}

std::vector<Index> Dense::weight_shape(const Shape& operand) const { return {units, operand.size}; }

NodeId Dense::gradient(int /*operand*/, ReverseWalk& walk) {
  return walk.add(backward::ThroughDense{walk.node()}, {walk.gradient()});
}

}  // namespace sprintnn::node
