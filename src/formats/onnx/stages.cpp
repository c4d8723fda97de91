#include "formats/onnx/stages.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sprintnn::onnx {
namespace {

bool has_padding(const Value& flow) { return std::ranges::count(flow.units, -1) > 0; }

/// The same units of `stage`, unscaled.
Value moved_to(Stage stage, const Value& flow) {
  return {.dims = flow.dims,
          .numbers = std::vector(flow.size(), 0.0),
          .stage = std::make_shared<const Stage>(std::move(stage)),
          .units = flow.units,
          .scales = std::vector(flow.size(), 1.0)};
}

/// To a float's precision, which is that of the constants that a GELU is spelt with.
bool are_scaled_alike(const Value& left, const Value& right) {
  return std::ranges::equal(left.scales, right.scales,
                            [](double a, double b) { return std::abs(a - b) <= 0x1p-23 * std::abs(b); });
}

Value diagonal(const Value& flow) {
  return linear(flow, flow.dims, [&](const Connect& connect) {
    for (Index i = 0; i < flow.size(); ++i) connect(i, i, 1);
  });
}

/// Makes unit `to` of `stage` what unit `from` of `old` is after a scale and a shift; -1 is no unit.
void copy_unit(const Stage& old, int from, double scale, double shift, Stage& stage, Index to) {
  const Index inputs = std::ssize(old.weights) / std::ssize(old.biases);
  for (Index i = 0; from >= 0 && i < inputs; ++i)
    stage.weights[to * inputs + i] = static_cast<float>(scale * old.weights[from * inputs + i]);
  stage.biases[to] = static_cast<float>((from >= 0 ? scale * old.biases[from] : 0) + shift);
}

}  // namespace

Value outputs_of(Stage stage, Dims dims) {
  Value flow{.dims = std::move(dims), .numbers = std::vector(stage.gives.size(), 0.0)};
  flow.units.resize(flow.size());
  std::iota(flow.units.begin(), flow.units.end(), 0);
  return moved_to(std::move(stage), flow);
}

Stage stage_after(const std::shared_ptr<const Stage>& parent, const Layer& layer) {
  if (parent->depth >= kMostLayers) refuse("a network may have at most {} layers", kMostLayers);
  if (parent->gives.size() > kMostUnits) refuse("its input has more than {} values", kMostUnits);
  Network alone{.inputs = static_cast<int>(parent->gives.size()), .layers = {}, .picture = parent->gives};
  alone.append(layer);
  const LayerShape shape = alone.shape(0);
  return {.parent = parent,
          .depth = parent->depth + 1,
          .gives = shape.gives,
          .holds_maps = !layer.is_dense(),
          .layer = layer,
          .weights = std::vector<float>(count_values({shape.outputs, shape.inputs})),
          .biases = std::vector<float>(shape.outputs)};
}

bool is_in_order(const Value& flow) {
  for (Index i = 0; i < flow.size(); ++i) {
    if (flow.units[i] != i) return false;
  }
  return flow.size() == flow.stage->gives.size();
}

bool is_unscaled(const Value& flow) {
  return std::ranges::count(flow.scales, 1.0) == flow.size() &&
         std::ranges::count(flow.numbers, 0.0) == flow.size();
}

std::optional<Value> entered(const Value& flow, const MapShape& picture) {
  InputMap map{.shift = {}, .scale = {}, .columns = flow.stage->gives.channels};
  for (Index i = 0; i < flow.size(); ++i) {
    const double scale = flow.scales[i];
    if (scale == 0 && flow.numbers[i] != 0) return std::nullopt;
    map.add(std::max(flow.units[i], 0), InputShape::linear,
            static_cast<float>(scale == 0 ? 0 : -flow.numbers[i] / scale), static_cast<float>(scale));
  }
  if (is_in_order(flow)) map = {map.shift, map.scale};
  return outputs_of({.role = Stage::Role::inputs,
                     .gives = picture.empty() ? MapShape{static_cast<int>(flow.size())} : picture,
                     .holds_maps = !picture.empty(),
                     .map = std::move(map)},
                    flow.dims);
}

std::optional<Value> absorbed(const Value& flow) {
  const Stage& old = *flow.stage;
  if (old.role != Stage::Role::layer || old.layer.activation != Activation::identity || old.layer.residual)
    return std::nullopt;
  if (is_unscaled(flow)) return flow;
  if (old.layer.is_dense()) {
    Stage stage =
        stage_after(old.parent, {.units = static_cast<int>(flow.size()), .normalize = old.layer.normalize});
    for (Index i = 0; i < flow.size(); ++i)
      copy_unit(old, flow.units[i], flow.scales[i], flow.numbers[i], stage, i);
    return outputs_of(std::move(stage), flow.dims);
  }
  const std::optional<ChannelAffine> channels = channel_affine(flow);
  if (!old.layer.has_weights() || has_padding(flow) || !channels) return std::nullopt;
  Stage stage = old;
  for (int channel = 0; channel < old.gives.channels; ++channel)
    copy_unit(old, channel, channels->scales[channel], channels->shifts[channel], stage, channel);
  return moved_to(std::move(stage), flow);
}

Value settled(const Value& flow) {
  if (std::optional<Value> result = absorbed(flow)) return std::move(*result);
  if (flow.stage->role == Stage::Role::data && can_slide_over(flow))
    return settled(*entered(flow, maps_of(flow)));
  if (flow.stage->holds_maps && !has_padding(flow)) {
    if (is_unscaled(flow)) return moved_to(stage_after(flow.stage, {.kind = LayerKind::max_pool}), flow);
    if (const std::optional<ChannelAffine> channels = channel_affine(flow))
      return moved_to(scaling_stage(flow.stage, *channels), flow);
  }
  return diagonal(flow);
}

Value exact(const Value& flow) {
  if (flow.stage->role != Stage::Role::normalized && is_in_order(flow) && is_unscaled(flow)) return flow;
  if (flow.stage->role == Stage::Role::data) {
    if (std::optional<Value> inputs = entered(flow, {})) return std::move(*inputs);
  }
  const Value unscaled = settled(flow);
  return is_in_order(unscaled) ? unscaled : diagonal(unscaled);
}

Value linear(Value flow, const Dims& dims, const std::function<void(const Connect&)>& connections) {
  // Subtracting a large mean before the product keeps digits that folding it into the biases would lose.
  if (flow.stage->role == Stage::Role::data && !is_unscaled(flow)) flow = entered(flow, {}).value_or(flow);
  const Index outputs = count_values(dims);
  const Index inputs = flow.stage->gives.size();
  count_values({outputs, flow.size()});
  const bool normalize = flow.stage->role == Stage::Role::normalized;
  Stage stage = stage_after(normalize ? flow.stage->parent : flow.stage,
                            {.units = static_cast<int>(outputs), .normalize = normalize});
  std::vector<double> biases(outputs);
  connections([&](Index output, Index input, double weight) {
    biases[output] += weight * flow.numbers[input];
    if (const int unit = flow.units[input]; unit >= 0)
      stage.weights[output * inputs + unit] += static_cast<float>(weight * flow.scales[input]);
  });
  stage.biases.assign(biases.begin(), biases.end());
  return outputs_of(std::move(stage), dims);
}

Value activated(const Value& flow, Activation activation) {
  const Value open = settled(flow);
  Stage stage = *open.stage;
  stage.layer.activation = activation;
  return moved_to(std::move(stage), open);
}

Value normalized(const Value& flow, double epsilon) {
  // Our layers' epsilon is fixed, and scaling the input has the effect of any other.
  constexpr float kOwnEpsilon = 1e-5F;
  if (!(epsilon > 0)) refuse("its epsilon must be above 0");
  const Value input = exact(affine(flow, std::sqrt(kOwnEpsilon / epsilon)));
  return outputs_of({.role = Stage::Role::normalized,
                     .parent = input.stage,
                     .depth = input.stage->depth,
                     .gives = {static_cast<int>(input.size())}},
                    flow.dims);
}

std::optional<Value> residual_sum(const Value& skip, Value branch) {
  if (!are_scaled_alike(skip, branch)) branch = absorbed(branch).value_or(branch);
  const Stage& old = *branch.stage;
  if (old.role != Stage::Role::layer || old.parent != skip.stage || !old.layer.is_dense() ||
      old.layer.residual || !is_in_order(skip) || !is_in_order(branch) || !are_scaled_alike(skip, branch))
    return std::nullopt;
  Stage stage = old;
  stage.layer.residual = true;
  Value sum = outputs_of(std::move(stage), skip.dims);
  sum.scales = skip.scales;
  std::ranges::transform(skip.numbers, branch.numbers, sum.numbers.begin(), std::plus());
  return sum;
}

}  // namespace sprintnn::onnx
