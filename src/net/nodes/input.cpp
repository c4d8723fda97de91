#include "core/fail.hpp"
#include "net/nodes.hpp"

namespace sprintnn::node {

Shape Input::shape(Operands /*operands*/) const {
  fail<OptionError>("a network has one input, its first node, and cannot take another of {} values", size);
}

}  // namespace sprintnn::node
