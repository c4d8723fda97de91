// The engines differentiate a network. Here the chain goes on through the decoding of its outputs, the
// encoding of its inputs, and the mean over the members.
#include <cmath>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "model/conformity.hpp"
#include "model/internals.hpp"
#include "model/prediction.hpp"
#include "model/slopes.hpp"
#include "net/coordinates.hpp"

namespace sprintnn {
namespace {

/// Edges are values of the data, so rows do lie on them. Such a row takes the bin above it alone.
float ramp_slope(const Ramp& ramp, float value) {
  const double above = (value - ramp.shift) * ramp.scale + 1e-5 * (ramp.scale > 0 ? 1 : -1);
  return above > 0 && above < 1 ? ramp.scale * ramp.height : 0;
}

}  // namespace

float input_slope(const InputMap& map, int input, float value) {
  if (map.is_plain()) return map.scale[input];
  if (std::isnan(value)) return 0;
  const double scale = map.scale[input];
  // In float32, as the prediction has it: far along a date's cycle, the rounding shifts the phase.
  const double z = (value - map.shift[input]) * map.scale[input];
  switch (map.shape[input]) {
    case InputShape::linear:
      return map.scale[input];
    case InputShape::soft_clip:
      return static_cast<float>(scale * std::pow(1 + z * z / 9, -1.5));
    case InputShape::ramp:
      return ramp_slope({map.shift[input], map.scale[input], 1}, value);
    case InputShape::quantile: {
      float sum = 0;
      for (const Ramp& ramp : map.ramps.at(input)) sum += ramp_slope(ramp, value);
      return sum;
    }
    case InputShape::sine:
      return static_cast<float>(scale * std::cos(z));
    case InputShape::equals:
    case InputShape::missing:
      break;
  }
  return 0;
}

namespace {

/// For an imported softmax along one axis, or its logarithm.
void group_slopes(const TargetEncoding& encoding, std::span<const float> values, Index column,
                  std::span<float> slopes) {
  const auto [size, stride] = encoding.groups;
  const Index length = size > 0 ? Index{size} * stride : std::ssize(values);
  const Index block = column - column % length;
  const bool logarithm = encoding.link == Link::log_softmax;
  for (Index i = block + column % stride; i < block + length; i += stride) {
    const float own = i == column ? 1 : 0;
    slopes[i] = logarithm ? own - std::exp(values[i]) : values[column] * (own - values[i]);
  }
}

}  // namespace

void decoding_slopes(const TargetEncoding& encoding, std::span<const float> outputs,
                     std::span<const float> values, std::size_t column, std::span<float> slopes) {
  const auto logistic = [](float z) { return 1 / (1 + std::exp(-z)); };
  std::ranges::fill(slopes, 0.0F);
  if (encoding.link == Link::log_softmax || encoding.groups.size > 0) {
    group_slopes(encoding, values, static_cast<Index>(column), slopes);
  } else if (encoding.task() != Task::classify) {
    const float z = outputs[column];
    const float of_link = encoding.link == Link::sigmoid ? logistic(z) * logistic(-z)
                          : encoding.link == Link::exp   ? values[column]
                                                         : 1;
    slopes[encoding.source_of(column, outputs)] =
        static_cast<float>(encoding.spreads[column].deviation) * of_link;
  } else if (outputs.size() == 1) {
    slopes[0] = (column == 1 ? 1.0F : -1.0F) * values[0] * values[1];
  } else if (encoding.link == Link::identity) {
    slopes[column] = 1;
  } else {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      slopes[i] = values[column] * ((i == column ? 1.0F : 0.0F) - values[i]) *
                  (encoding.link == Link::softmax ? 1 : logistic(-outputs[i]));
    }
  }
}

namespace {

/// Adds one member's share to `gradients`.
void add_gradients(const FittedModel& model, const Member& member, const InputMap& map, const Table& table,
                   const ChosenDevice& device, const std::function<void()>& poll,
                   std::span<float> gradients) {
  const Network& network = member.network;
  const Index width = network.outputs();
  const Index columns = std::ssize(model.targets.columns());
  std::vector<float> seeds(table.rows * width);
  const Samples samples{.rows = table.rows, .floats = table.floats, .bytes = table.bytes, .targets = seeds};
  const auto prepare = [&](Prediction prediction) {
    auto engine = make_engine({.network = network, .input_map = map, .prediction = prediction}, device);
    engine->write(State::weights, member.parameters);
    engine->bind(samples);
    return engine;
  };
  const auto forward = prepare(Prediction::outputs);
  forward->predict({.count = table.rows});
  const std::span<const float> outputs = forward->outputs();
  std::vector<float> values(table.rows * columns);
  const auto values_of = [&](Index row) { return std::span(values).subspan(row * columns, columns); };
  for (Index row = 0; row < table.rows; ++row)
    model.targets.decode(outputs.subspan(row * width, width), values_of(row));

  const auto backward = prepare(Prediction::input_gradient);
  const float share = 1 / static_cast<float>(model.members.size());
  const int embedded = network.embedded_inputs();
  for (Index column = 0; column < columns; ++column) {
    if (poll) poll();
    for (Index row = 0; row < table.rows; ++row) {
      decoding_slopes(model.targets, outputs.subspan(row * width, width), values_of(row), column,
                      std::span(seeds).subspan(row * width, width));
    }
    backward->bind(samples);
    backward->predict({.count = table.rows});
    const std::span<const float> by_inputs = backward->outputs();
    for (Index row = 0; row < table.rows; ++row) {
      for (int input = 0; input < map.inputs(); ++input) {
        const int feature = map.is_plain() ? input : map.source[input];
        gradients[(row * columns + column) * table.features() + feature] +=
            share * by_inputs[row * network.inputs() + embedded + input] *
            input_slope(map, input, table.value(row, feature));
      }
    }
  }
}

}  // namespace

std::vector<float> gradients_at(const FittedModel& model, const Dataset& data, const Execution& execution,
                                const std::function<void()>& poll) {
  const Dataset conforming = conformed(model, data);
  const Table& table = Internals::table(conforming);
  const InputMap map = input_map_for(model, table);
  const ChosenDevice device =
      choose_device(execution, {.needs_float32 = needs_float32(model.members.front().network)});
  const std::size_t row_size = model.targets.columns().size() * data.features();
  std::vector<float> result(data.rows() * row_size);
  for (const Member& member : model.members) add_gradients(model, member, map, table, device, poll, result);
  for (std::size_t row = 0; row < data.rows(); ++row) {
    if (all_finite(std::span(result).subspan(row * row_size, row_size))) continue;
    fail<DataError>(
        "{}, row {}: the gradient overflows; check the row for values far outside the training data",
        table.source, row + 1);
  }
  return result;
}

std::vector<float> Model::gradients(const Dataset& data, const Execution& execution) const {
  return gradients_at(*fitted_, data, execution, {});
}

}  // namespace sprintnn
