// The operators that reduce or normalise along axes of a row.
#include "formats/onnx/flow_arithmetic.hpp"
#include "formats/onnx/node.hpp"
#include "formats/onnx/reductions.hpp"

namespace sprintnn::onnx {
namespace {

Value minimum_along(const Value& flow, const AxisMask& axes) {
  return affine(maximum_along(affine(flow, -1), axes), -1);
}

Value sum_of_squares(const Value& flow, const AxisMask& axes) {
  return sum_along(product_of(flow, flow), axes);
}

Value norm_1(const Value& flow, const AxisMask& axes) {
  return sum_along(activated(flow, UnaryFunction::Kind::abs), axes);
}

Value norm_2(const Value& flow, const AxisMask& axes) {
  return activated(sum_of_squares(flow, axes), UnaryFunction::Kind::sqrt);
}

Value log_of_sum(const Value& flow, const AxisMask& axes) {
  return activated(sum_along(flow, axes), UnaryFunction::Kind::log);
}

template <Value (*kReduce)(const Value&, const AxisMask&)>
Value import_reduction(Node& node) {
  const Value& flow = node.flow(0);
  const Dims axes = node.integers("axes", 1);
  const bool keeps = node.integer("keepdims", 1) != 0;
  if (node.integer("noop_with_empty_axes", 0) != 0 && axes.empty()) {
    // Runtimes disagree on whether the others still square their input, or take its logarithm.
    if (kReduce != sum_along && kReduce != mean_along) refuse("it names no axis");
    return flow;
  }
  const AxisMask mask = mask_of(flow, axes);
  Value result = kReduce(flow, mask);
  for (int axis = flow.rank() - 1; axis > 0 && !keeps; --axis) {
    if (mask[axis]) result.dims.erase(result.dims.begin() + axis);
  }
  return result;
}

Value import_reduce_prod(Node& node) {
  const Value& value = node.constant(0);
  if (value.rank() != 1 || !value.whole) refuse("it is supported on shapes only");
  const Dims axes = node.integers("axes", 1);
  const bool keeps = node.integer("keepdims", 1) != 0;
  if (node.integer("noop_with_empty_axes", 0) != 0 && axes.empty()) return value;
  for (const Index axis : axes) std::ignore = value.axis(axis);
  double product = 1;
  for (const Index size : node.integers_in(0)) product *= static_cast<double>(size);
  return {keeps ? Dims{1} : Dims{}, {product}, true};
}

Value import_layer_normalization(Node& node) {
  const Value& flow = node.flow(0);
  const int first = flow.inner_axis(node.integer("axis", -1));
  const AxisMask axes = mask_of(flow, steps(flow.rank() - first, 1, first));
  return affine(normalized(flow, axes, node.number("epsilon", 1e-5F)), node.constant(1),
                node.has_input(2) ? node.constant(2) : scalar(0));
}

/// What `simplify` makes of a layer normalisation that is spelt out.
Value import_spelt_normalization(Node& node) {
  const Value& flow = node.flow(0);
  if (node.integer("keepdims", 1) != 1 || node.number("power", 1, 2) != 2)
    refuse("only a normalisation by the variance is supported");
  return normalized(flow, mask_of(flow, node.integers("axes")), node.number("epsilon", 2, 0));
}

}  // namespace

Operators reduction_operators() {
  return {{"LayerNormalization", import_layer_normalization},
          {"ReduceL1", import_reduction<norm_1>},
          {"ReduceL2", import_reduction<norm_2>},
          {"ReduceLogSum", import_reduction<log_of_sum>},
          {"ReduceLogSumExp", import_reduction<log_sum_exp_along>},
          {"ReduceMax", import_reduction<maximum_along>},
          {"ReduceMean", import_reduction<mean_along>},
          {"ReduceMin", import_reduction<minimum_along>},
          {"ReduceProd", import_reduce_prod},
          {"ReduceSum", import_reduction<sum_along>},
          {"ReduceSumSquare", import_reduction<sum_of_squares>},
          {"sprintnn.Normalize", import_spelt_normalization}};
}

}  // namespace sprintnn::onnx
