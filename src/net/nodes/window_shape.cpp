#include "net/nodes/window_shape.hpp"

#include "core/fail.hpp"

namespace sprintnn::node {
namespace {

void check_slide(const Slide& slide) {
  constexpr int kLongest = 4096;
  const auto within = [](int value, int least) { return value >= least && value <= kLongest; };
  if (!within(slide.size, 1) || !within(slide.stride, 1) || !within(slide.dilation, 1) ||
      !within(slide.pad_before, 0) || !within(slide.pad_after, 0)) {
    fail<OptionError>("its kernel, stride and dilation must be from 1, and its padding from 0, to {}",
                      kLongest);
  }
}

}  // namespace

Shape slid_shape(const Window& window, const Shape& operand, int channels) {
  if (!operand.holds_maps())
    fail<OptionError>("it needs maps, but its input is a row of {} values", operand.size);
  check_slide(window.y);
  check_slide(window.x);
  const MapShape& reads = operand.maps;
  const MapShape gives{channels, window.y.outputs(reads.height), window.x.outputs(reads.width)};
  if (gives.positions() == 0) {
    fail<OptionError>("its {}x{} window does not fit its {} input; pad it, or shrink the maps less before it",
                      window.y.span(), window.x.span(), reads.text());
  }
  if (window.padded(reads).size() > kMostUnits || Index{reads.channels} * window.taps() > kMostUnits)
    fail<OptionError>("its padded input or its window has more than {} values", kMostUnits);
  return Shape::of(gives);
}

}  // namespace sprintnn::node
