#include "formats/onnx/reductions.hpp"

#include <algorithm>
#include <cmath>

#include "formats/onnx/flow_arithmetic.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

Dims reduced_dims(const Value& flow, const AxisMask& axes) {
  Dims dims = flow.dims;
  for (int axis = 0; axis < flow.rank(); ++axis) dims[axis] = axes[axis] ? 1 : dims[axis];
  return dims;
}

/// The values that go into each result.
Index group_size(const Value& flow, const AxisMask& axes) {
  return flow.size() / count_values(reduced_dims(flow, axes));
}

/// Whether the axes are the height and the width of maps, whose reduction is a pooling.
bool spans_maps(const Value& flow, const AxisMask& axes) {
  return (flow.rank() == 3 || flow.rank() == 4) && !axes[1] && group_size(flow, axes) == flow.stride(1);
}

Value pooled_maps(const Value& flow, bool maximum) {
  const MapShape maps = maps_of(flow);
  return pooled(flow, {maximum, {{maps.height}, {maps.width}}});
}

Value weighted_sum(const Value& flow, const AxisMask& axes, double weight) {
  const Dims dims = reduced_dims(flow, axes);
  const Dims places = steps(count_values(dims), 1);
  const Value output_of = broadcast({dims, {places.begin(), places.end()}}, flow.dims);
  return linear(flow, dims, [&](const Connect& connect) {
    for (Index i = 0; i < flow.size(); ++i) connect(static_cast<Index>(output_of.numbers[i]), i, weight);
  });
}

/// Whether the flow is maps already, or is the data, which may be taken for any.
bool can_pool(const Value& flow) { return flow.stage->is_data || flow.stage->shape.holds_maps(); }

}  // namespace

AxisMask mask_of(const Value& flow, const Dims& axes) {
  AxisMask mask(flow.rank());
  for (const Index axis : axes.empty() ? Dims{0} : axes) mask[flow.inner_axis(axis)] = true;
  return mask;
}

Value sum_along(const Value& flow, const AxisMask& axes) {
  if (!spans_maps(flow, axes) || !can_pool(flow)) return weighted_sum(flow, axes, 1);
  return affine(pooled_maps(flow, false), static_cast<double>(group_size(flow, axes)));
}

Value mean_along(const Value& flow, const AxisMask& axes) {
  if (spans_maps(flow, axes) && can_pool(flow)) return pooled_maps(flow, false);
  return weighted_sum(flow, axes, 1 / static_cast<double>(group_size(flow, axes)));
}

Value maximum_along(const Value& flow, const AxisMask& axes) {
  if (spans_maps(flow, axes)) return pooled_maps(flow, true);
  Value result = flow;
  for (int axis = 1; axis < flow.rank(); ++axis) {
    if (!axes[axis] || flow.dims[axis] == 1) continue;
    // The axis becomes the height of maps, with those before it as their channels.
    Dims dims = result.dims;
    const Index width = result.stride(axis);
    result.dims = {1, result.size() / (dims[axis] * width), dims[axis], width};
    result = pooled(result, {true, {.y = {static_cast<int>(dims[axis])}}});
    dims[axis] = 1;
    result.dims = dims;
  }
  return result;
}

Value log_sum_exp_along(const Value& flow, const AxisMask& axes) {
  // Subtracting the greatest value keeps the exponentials from overflowing.
  const Value greatest = maximum_along(flow, axes);
  const Value powers = activated(difference_of(flow, greatest), UnaryFunction::Kind::exp);
  return sum_of(greatest, activated(sum_along(powers, axes), UnaryFunction::Kind::log));
}

Value normalized(const Value& flow, const AxisMask& axes, double epsilon) {
  if (!(epsilon > 0)) refuse("its epsilon must be above 0");
  if (group_size(flow, axes) == flow.size()) {
    // Our node's epsilon is fixed, and scaling the input has the effect of any other.
    constexpr float kOwnEpsilon = 1e-5F;
    const StagePointer operand = exact(affine(flow, std::sqrt(kOwnEpsilon / epsilon)));
    return outputs_of(shared(make_stage(node::Normalize{}, {operand})), flow.dims);
  }
  const Value centred = difference_of(flow, mean_along(flow, axes));
  const Value variance = mean_along(product_of(centred, centred), axes);
  return quotient_of(centred, activated(affine(variance, 1, epsilon), UnaryFunction::Kind::sqrt));
}

Value computed_softmax(const Value& softmax) {
  const auto [size, stride] = softmax.groups;
  Value scores = moved_to(softmax.stage, softmax);
  scores.dims = {1, softmax.size() / (Index{size} * stride), size, stride};
  scores.scales = softmax.scales;
  scores.numbers = softmax.numbers;
  const AxisMask axes{false, false, true, false};
  const Value shifted = difference_of(scores, maximum_along(scores, axes));
  const Value powers = activated(shifted, UnaryFunction::Kind::exp);
  const Value sum = sum_along(powers, axes);
  Value result = softmax.form == Form::softmax
                     ? quotient_of(powers, sum)
                     : difference_of(shifted, activated(sum, UnaryFunction::Kind::log));
  result.dims = softmax.dims;
  return result;
}

}  // namespace sprintnn::onnx
