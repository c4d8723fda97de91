#include <algorithm>
#include "core/fail.hpp"
#include "net/nodes/window_shape.hpp"
#include "net/reverse.hpp"

namespace sprintnn::node {

Shape Pool::shape(Operands operands) const {
  const Shape pooled = slid_shape(window, operands[0], operands[0].maps.channels);
  // Otherwise a window could hold nothing but padding.
  for (const Slide& slide : {window.y, window.x}) {
    if (slide.dilation > 1 || std::max(slide.pad_before, slide.pad_after) >= slide.size)
      fail<OptionError>("pooling takes no dilation, and its padding must be smaller than its window");
  }
  return pooled;
}

NodeId Pool::gradient(int /*operand*/, ReverseWalk& walk) {
  return walk.add(backward::ThroughWindow{walk.node()}, {walk.gradient()});
}

}  // namespace sprintnn::node
