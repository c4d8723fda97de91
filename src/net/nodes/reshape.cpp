#include "core/fail.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Reshape::shape(Operands operands) const {
  const Index size = operands[0].size;
  if (maps == MapShape{}) return {size};
  if (maps.height < 1 || maps.width < 1 || maps.positions() > size || maps.size() != size)
    fail<OptionError>("{} values do not make {}", size, maps.text());
  return Shape::of(maps);
}

NodeId Reshape::gradient(int /*operand*/, ReverseWalk& walk) { return walk.gradient(); }

}  // namespace sprintnn::node
