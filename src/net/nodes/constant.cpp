#include <array>

#include "core/fail.hpp"
#include "net/nodes.hpp"

namespace sprintnn::node {

Shape Constant::shape(Operands /*operands*/) const {
  if (values.size < 1) fail<OptionError>("it has no values");
  return Reshape{values.maps}.shape(std::array{Shape{values.size}});
}

}  // namespace sprintnn::node
