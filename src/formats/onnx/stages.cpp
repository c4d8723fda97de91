#include "formats/onnx/stages.hpp"

#include <algorithm>
#include <numeric>

namespace sprintnn::onnx {
namespace {

/// Bounds the recursion of whatever walks or destroys the stages.
constexpr int kDeepestStage = 4 * kMostLayers;

bool has_padding(const Value& flow) { return std::ranges::count(flow.units, -1) > 0; }

/// In float32, as the network would hold them.
bool all_are(std::span<const double> numbers, double wanted) {
  return std::ranges::all_of(numbers,
                             [&](double x) { return static_cast<float>(x) == static_cast<float>(wanted); });
}

/// Makes unit `to` of `stage` what unit `from` of `old` is after a scale and a shift; -1 is no unit.
void copy_unit(const Stage& old, int from, double scale, double shift, Stage& stage, Index to) {
  const Index inputs = std::ssize(old.weights) / std::ssize(old.biases);
  for (Index i = 0; from >= 0 && i < inputs; ++i)
    stage.weights[to * inputs + i] = static_cast<float>(scale * old.weights[from * inputs + i]);
  stage.biases[to] = static_cast<float>((from >= 0 ? scale * old.biases[from] : 0) + shift);
}

/// The runs of consecutive units that make up `flow`. A run of padding starts at -1.
std::vector<node::Slice> runs_of(const Value& flow) {
  std::vector<node::Slice> runs;
  for (const int unit : flow.units) {
    if (runs.empty() || unit != (runs.back().first < 0 ? -1 : runs.back().first + runs.back().count))
      runs.push_back({unit, 0});
    ++runs.back().count;
  }
  return runs;
}

/// A stage that gives the units of `flow`, unscaled and in order, with 0 for padding. It joins slices if
/// they are few beside the size of the dense layer that would otherwise pick the units.
StagePointer picked_units(const Value& flow) {
  constexpr Index kWeightsPerSlice = 1 << 14;
  const Index inputs = flow.stage->shape.size;
  const std::vector<node::Slice> runs = runs_of(flow);
  if (std::ssize(runs) > std::clamp<Index>(inputs * flow.size() / kWeightsPerSlice, 4, 256)) {
    Stage stage = make_stage(node::Dense{static_cast<int>(flow.size())}, {flow.stage});
    for (Index i = 0; i < flow.size(); ++i) {
      if (flow.units[i] >= 0) stage.weights[i * inputs + flow.units[i]] = 1;
    }
    return shared(std::move(stage));
  }
  StagePointer joined;
  for (const node::Slice& run : runs) {
    const StagePointer part = run.first < 0         ? constant_stage(std::vector(run.count, 0.0), {run.count})
                              : run.count == inputs ? flow.stage
                                                    : shared(make_stage(run, {flow.stage}));
    joined = joined ? concatenated(joined, part) : part;
  }
  return joined;
}

/// The same values from a stage that gives them in order; their scales and shifts are still to be applied.
Value gathered(const Value& flow) {
  if (flow.stage->is_data) return entered(flow);
  Value result = outputs_of(picked_units(flow), flow.dims);
  result.numbers = flow.numbers;
  for (Index i = 0; i < flow.size(); ++i) result.scales[i] = flow.units[i] < 0 ? 1 : flow.scales[i];
  return result;
}

/// A stage that applies the scales and shifts of a flow that is in order.
StagePointer scaled_stage(const Value& flow) {
  if (is_unscaled(flow)) return flow.stage;
  if (flow.stage->is_data) return scaled_stage(entered(flow));
  if (all_are(flow.scales, flow.scales[0]) && all_are(flow.numbers, flow.numbers[0])) {
    const UnaryFunction function{UnaryFunction::Kind::affine,
                                 {static_cast<float>(flow.scales[0]), static_cast<float>(flow.numbers[0])}};
    return shared(make_stage(node::Activate{function}, {flow.stage}));
  }
  StagePointer stage = flow.stage;
  const auto apply = [&](BinaryFunction function, std::span<const double> numbers) {
    stage = shared(make_stage(node::Combine{function}, {stage, constant_stage(numbers, stage->shape)}));
  };
  if (!all_are(flow.scales, 1)) apply(BinaryFunction::multiply, flow.scales);
  if (!all_are(flow.numbers, 0)) apply(BinaryFunction::add, flow.numbers);
  return stage;
}

}  // namespace

Stage make_stage(const NodeOp& op, std::vector<StagePointer> operands) {
  Stage stage{op, std::move(operands)};
  std::vector<Shape> shapes;
  for (const StagePointer& operand : stage.operands) {
    shapes.push_back(operand->shape);
    stage.depth = std::max(stage.depth, operand->depth + 1);
  }
  if (stage.depth > kDeepestStage) refuse("a network may be at most {} nodes deep", kDeepestStage);
  stage.shape = std::visit([&](const auto& kind) { return kind.shape(shapes); }, op);
  if (stage.shape.size > kMostUnits) refuse("it gives more than {} values a row", kMostUnits);
  Dims weights;
  if (const auto* dense = stage.as<node::Dense>()) weights = dense->weight_shape(shapes[0]);
  if (const auto* convolution = stage.as<node::Convolution>()) weights = convolution->weight_shape(shapes[0]);
  if (weights.empty()) return stage;
  stage.weights.resize(count_values(weights));
  stage.biases.resize(weights.front());
  return stage;
}

StagePointer constant_stage(std::span<const double> numbers, const Shape& shape) {
  Stage stage = make_stage(node::Constant{shape}, {});
  stage.weights.assign(numbers.begin(), numbers.end());
  return shared(std::move(stage));
}

StagePointer reshaped(const StagePointer& stage, const MapShape& maps) {
  return stage->shape.maps == maps ? stage : shared(make_stage(node::Reshape{maps}, {stage}));
}

StagePointer concatenated(const StagePointer& left, const StagePointer& right) {
  const MapShape& a = left->shape.maps;
  const MapShape& b = right->shape.maps;
  const bool clash = !a.empty() && !b.empty() && (a.height != b.height || a.width != b.width);
  return shared(make_stage(node::Concatenate{}, {left, clash ? reshaped(right, {}) : right}));
}

Value outputs_of(const StagePointer& stage, Dims dims) {
  Value flow{.dims = std::move(dims), .numbers = std::vector(stage->shape.size, 0.0)};
  flow.units.resize(flow.size());
  std::iota(flow.units.begin(), flow.units.end(), 0);
  return moved_to(stage, flow);
}

Value moved_to(const StagePointer& stage, const Value& flow) {
  return {.dims = flow.dims,
          .numbers = std::vector(flow.size(), 0.0),
          .stage = stage,
          .units = flow.units,
          .scales = std::vector(flow.size(), 1.0)};
}

Value in_order_of(const Value& flow, const Value& guide) {
  Value result = moved_to(flow.stage, flow);
  for (Index i = 0; i < flow.size(); ++i) {
    const int place = guide.units[i];
    result.units[place] = flow.units[i];
    result.scales[place] = flow.scales[i];
    result.numbers[place] = flow.numbers[i];
  }
  return result;
}

bool is_in_order(const Value& flow) {
  for (Index i = 0; i < flow.size(); ++i) {
    if (flow.units[i] != i) return false;
  }
  return flow.size() == flow.stage->shape.size;
}

bool is_permutation(const Value& flow) {
  if (flow.size() != flow.stage->shape.size || has_padding(flow)) return false;
  std::vector<bool> taken(flow.size());
  for (const int unit : flow.units) taken[unit] = true;
  return std::find(taken.begin(), taken.end(), false) == taken.end();
}

bool is_unscaled(const Value& flow) { return all_are(flow.scales, 1) && all_are(flow.numbers, 0); }

Value entered(const Value& flow) {
  Stage stage{.op = node::Input{static_cast<int>(flow.size())}, .shape = {flow.size()}};
  stage.map.columns = static_cast<int>(flow.stage->shape.size);
  std::vector<double> padding(flow.size());
  for (Index i = 0; i < flow.size(); ++i) {
    const double scale = flow.scales[i];
    if (scale == 0) padding[i] = flow.numbers[i];
    stage.map.add(std::max(flow.units[i], 0), InputShape::linear,
                  static_cast<float>(scale == 0 ? 0 : -flow.numbers[i] / scale), static_cast<float>(scale));
  }
  if (is_in_order(flow)) stage.map = {stage.map.shift, stage.map.scale};
  Value result = outputs_of(shared(std::move(stage)), flow.dims);
  result.numbers = std::move(padding);
  return result;
}

Value missing_in(const Value& flow) {
  if (!flow.stage->is_data || has_padding(flow))
    refuse("it must test the values of an input, before any layer");
  Stage stage{.op = node::Input{static_cast<int>(flow.size())}, .shape = {flow.size()}};
  stage.map.columns = static_cast<int>(flow.stage->shape.size);
  for (const int unit : flow.units) stage.map.add(unit, InputShape::missing);
  return outputs_of(shared(std::move(stage)), flow.dims);
}

Value absorbed(const Value& flow) {
  const Stage& old = *flow.stage;
  if (is_unscaled(flow)) return flow;
  if (old.as<node::Dense>() != nullptr) {
    Stage stage = make_stage(node::Dense{static_cast<int>(flow.size())}, old.operands);
    for (Index i = 0; i < flow.size(); ++i)
      copy_unit(old, flow.units[i], flow.scales[i], flow.numbers[i], stage, i);
    return outputs_of(shared(std::move(stage)), flow.dims);
  }
  if (old.as<node::Convolution>() == nullptr || has_padding(flow)) return flow;
  const std::optional<ChannelAffine> channels = channel_affine(flow);
  if (!channels) return flow;
  Stage stage = old;
  for (int channel = 0; channel < old.shape.maps.channels; ++channel)
    copy_unit(old, channel, channels->scales[channel], channels->shifts[channel], stage, channel);
  return moved_to(shared(std::move(stage)), flow);
}

Value settled(const Value& flow) {
  Value result = absorbed(flow);
  if (!is_permutation(result)) result = gathered(result);
  return moved_to(scaled_stage(in_order_of(result, result)), result);
}

StagePointer exact(const Value& flow) {
  const Value result = absorbed(flow);
  return scaled_stage(is_in_order(result) ? result : gathered(result));
}

Value linear(Value flow, const Dims& dims, const std::function<void(const Connect&)>& connections) {
  // Subtracting a large mean before the product keeps digits that folding it into the biases would lose.
  if (flow.stage->is_data && !is_unscaled(flow)) flow = entered(flow);
  const Index outputs = count_values(dims);
  const Index inputs = flow.stage->shape.size;
  count_values({outputs, flow.size()});
  Stage stage = make_stage(node::Dense{static_cast<int>(outputs)}, {flow.stage});
  std::vector<double> biases(outputs);
  connections([&](Index output, Index input, double weight) {
    biases[output] += weight * flow.numbers[input];
    if (const int unit = flow.units[input]; unit >= 0)
      stage.weights[output * inputs + unit] += static_cast<float>(weight * flow.scales[input]);
  });
  stage.biases.assign(biases.begin(), biases.end());
  return outputs_of(shared(std::move(stage)), dims);
}

}  // namespace sprintnn::onnx
