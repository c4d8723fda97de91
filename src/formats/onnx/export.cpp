#include "formats/onnx/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/fail.hpp"
#include "formats/onnx/export_grid.hpp"
#include "formats/onnx/export_network.hpp"
#include "formats/onnx/graph_writer.hpp"
#include "formats/onnx/traced.hpp"

namespace sprintnn::onnx {
namespace {

/// The name of a value in the graph.
using Name = std::string;

constexpr ElementType kFloat = proto::TensorProto::FLOAT;
constexpr ElementType kDouble = proto::TensorProto::DOUBLE;

/// Whether rounding values near `offset` to float32 would blur them, if the model multiplies them by `scale`.
bool is_blurred_by_float32(double offset, double scale) {
  constexpr double kHarmlessError = 1.0 / 256;
  return std::abs(offset * scale) * 0x1p-24 > kHarmlessError;
}

/// Callers expect float32, so they get float64 only where that would lose the signal.
ElementType type_of_features(const FittedModel& model) {
  const InputMap& map = model.input_map;
  for (int i = 0; !model.schema.offsets.empty() && i < map.inputs(); ++i) {
    if (is_blurred_by_float32(model.schema.offsets[map.is_plain() ? i : map.source[i]], map.scale[i]))
      return kDouble;
  }
  return kFloat;
}

ElementType type_of_predictions(const TargetEncoding& targets) {
  for (std::size_t i = 0; i < targets.offsets.size(); ++i) {
    const double deviation = targets.spreads[i].deviation;
    if (deviation != 0 && is_blurred_by_float32(targets.offsets[i], 1 / deviation)) return kDouble;
  }
  return kFloat;
}

class Exporter : public GraphWriter {
 public:
  Exporter(const FittedModel& model, proto::GraphProto& graph) : GraphWriter(graph), model_(model) {}

  void write() {
    const MapShape& picture = model_.members.front().network.picture();
    const InputMap& map = model_.input_map;
    const bool takes_pictures = model_.schema.header.image && picture.size() == map.row_size();
    const Name given =
        takes_pictures
            ? node("Flatten",
                   {input("pictures", {picture.channels, picture.height, picture.width}, input_type_)})
            : input("features", {map.row_size()}, input_type_);
    const Name rows = as_stored(given);
    const Name encoded =
        map.is_plain() ? plain_inputs(rows, !takes_pictures || rows != given) : shaped_inputs(rows);
    std::vector<Name> predictions(model_.members.size());
    for (std::size_t index = 0; index < predictions.size(); ++index) {
      prefix_ = predictions.size() == 1 ? "" : fmt::format("members.{}.", index);
      predictions[index] = decoded(outputs(model_.members[index], rows, encoded));
    }
    const Name mean = predictions.size() == 1 ? predictions.front() : node("Mean", predictions);
    output_values("predictions", mean);
    if (model_.targets.threshold) output_classes(mean);
    if (model_.targets.interval) output_intervals(mean);
    drop_unused();
  }

 private:
  void output_values(const char* name, Name values) {
    if (output_type_ == kDouble)
      values = node("Add", {cast(values, kDouble), numbers(model_.targets.offsets, kDouble)});
    output(name, values, {std::ssize(model_.targets.columns())}, output_type_);
  }

  void output_classes(const Name& probabilities) {
    const TargetEncoding& targets = model_.targets;
    const Name of_yes = targets.task() == Task::multilabel ? probabilities : columns(probabilities, {1});
    const Name reached = node("GreaterOrEqual", {of_yes, number(targets.label_threshold())});
    output("classes", cast(reached, proto::TensorProto::INT64), {std::ssize(targets.names)},
           proto::TensorProto::INT64);
  }

  /// As `ErrorProfile::size_at`, as a weighted sum of the sizes. A size's weight is how far the prediction
  /// has come towards its place, less how far towards the next.
  Name error_size(const Name& mean, std::size_t target) {
    const ErrorProfile& errors = model_.targets.errors[target];
    const double offset = output_type_ == kDouble ? 0 : model_.targets.offset(target);
    std::vector<double> starts;
    std::vector<double> widths;
    for (std::size_t i = 1; i < errors.predictions.size(); ++i) {
      starts.push_back(errors.predictions[i - 1] + offset);
      widths.push_back(double{errors.predictions[i]} - errors.predictions[i - 1]);
    }
    const Name prediction = columns(mean, {static_cast<Index>(target)});
    const Name zero = node("Sub", {prediction, prediction});
    std::vector<Name> passed{node("Add", {zero, number(1)})};
    if (!starts.empty()) {
      const Name shares =
          node("Div", {node("Sub", {prediction, numbers(starts, kFloat)}), numbers(widths, kFloat)});
      passed.push_back(node("Clip", {shares, number(0), number(1)}));
    }
    std::vector<Name> next(passed.begin() + 1, passed.end());
    next.push_back(zero);
    const Name weights = node("Sub", {joined(passed), joined(next)});
    return node("ReduceSum", {node("Mul", {weights, floats(errors.sizes)}), integers({1})});
  }

  /// As `TargetEncoding::interval_around`.
  void output_intervals(const Name& mean) {
    const TargetEncoding& targets = model_.targets;
    std::vector<Name> sizes;
    std::vector<double> below;
    std::vector<double> above;
    for (std::size_t target = 0; target < targets.names.size(); ++target) {
      sizes.push_back(error_size(mean, target));
      std::tie(below.emplace_back(), above.emplace_back()) =
          targets.errors[target].multiples(*targets.interval);
    }
    const Name size = joined(sizes);
    const auto [least, most] = targets.range();
    const auto end_at = [&](const std::vector<double>& multiples) {
      return node("Add", {mean, node("Mul", {size, numbers(multiples, kFloat)})});
    };
    output_values("lows", node("Max", {end_at(below), number(static_cast<float>(least))}));
    output_values("highs", node("Min", {end_at(above), number(static_cast<float>(most))}));
  }

  Name scaled(Name values, std::span<const float> shifts, std::span<const float> scales) {
    if (std::ranges::count(shifts, 0.0F) < std::ssize(shifts)) values = node("Sub", {values, floats(shifts)});
    if (std::ranges::count(scales, 1.0F) < std::ssize(scales)) values = node("Mul", {values, floats(scales)});
    return values;
  }

  /// As a table holds the rows: in float32, less their offsets, and with NaN for the numbers that mean a
  /// missing value.
  Name as_stored(const Name& given) {
    const Schema& schema = model_.schema;
    Name rows = schema.offsets.empty() ? given : node("Sub", {given, numbers(schema.offsets, input_type_)});
    if (input_type_ != kFloat) rows = cast(rows, kFloat);
    for (const double missing : schema.reading ? schema.reading->missing_numbers() : std::vector<double>()) {
      // NaN equals nothing, which spares the codes of categories and the dates.
      std::vector<double> marks(schema.types.size());
      std::ranges::transform(schema.types, marks.begin(), [&](const ColumnType& type) {
        return type.kind == ColumnKind::number ? missing : NAN;
      });
      rows = node("Where", {node("Equal", {given, numbers(marks, input_type_)}), number(NAN), rows});
    }
    return rows;
  }

  Name plain_inputs(const Name& rows, bool may_miss) {
    const InputMap& map = model_.input_map;
    return may_miss ? traced_encoding(*this, InputShape::linear, rows, map.shift, map.scale)
                    : scaled(rows, map.shift, map.scale);
  }

  Name quantile_inputs(const Name& rows) {
    Sizes sources;
    std::vector<Ramp> ramps;
    for (const auto& [input, own] : model_.input_map.ramps) {
      sources.insert(sources.end(), own.size(), model_.input_map.source[input]);
      ramps.insert(ramps.end(), own.begin(), own.end());
    }
    const Name terms = traced_quantile_terms(*this, columns(rows, sources), ramps);
    const Name by_input =
        node("Reshape", {terms, integers({0, std::ssize(model_.input_map.ramps), kQuantileRamps})});
    return node("ReduceSum", {by_input, integers({2})}, {{"keepdims", 0}});
  }

  Name inputs_of_shape(const Name& rows, InputShape shape, const std::vector<int>& inputs) {
    if (shape == InputShape::quantile) return quantile_inputs(rows);
    Sizes sources;
    std::vector<float> shifts;
    std::vector<float> scales;
    for (const int i : inputs) {
      sources.push_back(model_.input_map.source[i]);
      shifts.push_back(model_.input_map.shift[i]);
      scales.push_back(model_.input_map.scale[i]);
    }
    return traced_encoding(*this, shape, columns(rows, sources), shifts, scales);
  }

  /// All inputs of one shape are computed together, and then put back in their order.
  Name shaped_inputs(const Name& rows) {
    const InputMap& map = model_.input_map;
    std::map<InputShape, std::vector<int>> by_shape;
    for (int i = 0; i < map.inputs(); ++i) by_shape[map.shape[i]].push_back(i);
    std::vector<Name> parts;
    Sizes places(map.inputs());
    Index next = 0;
    for (const auto& [shape, inputs] : by_shape) {
      parts.push_back(inputs_of_shape(rows, shape, inputs));
      for (const int i : inputs) places[i] = next++;
    }
    return std::ranges::is_sorted(places) ? joined(parts) : columns(joined(parts), places);
  }

  Name embedded(const Name& rows, const Embedding& embedding, const Name& table) {
    const Name code = columns(rows, {embedding.source});
    const Name known = node("And", {node("GreaterOrEqual", {code, number(0)}),
                                    node("Less", {code, number(static_cast<float>(embedding.categories))})});
    const Name index = cast(node("Where", {known, code, number(0)}), proto::TensorProto::INT64);
    return node("Mul", {node("Flatten", {node("Gather", {table, index})}), cast(known, kFloat)});
  }

  Name outputs(const Member& member, const Name& rows, const Name& encoded) {
    const Network& network = member.network;
    for (const Parameter& parameter : network.parameters())
      tensor(prefix_ + parameter.name, parameter.shape,
             std::span(member.parameters).subspan(parameter.offset, parameter.count));
    std::vector<Name> parts(network.embeddings().size() + 1, encoded);
    for (std::size_t i = 0; i < network.embeddings().size(); ++i)
      parts[i] = embedded(rows, network.embeddings()[i], prefix_ + network.tables()[i].name);
    return write_nodes(*this, network, prefix_, joined(parts));
  }

  Name softmax(const Name& z) {
    const TargetEncoding& targets = model_.targets;
    const char* const type = targets.link == Link::softmax ? "Softmax" : "LogSoftmax";
    const auto [size, stride] = targets.groups;
    if (size == 0) return node(type, {z}, {{"axis", 1}});
    const Name grouped =
        node("Reshape", {z, integers({0, targets.outputs() / (size * stride), size, stride})});
    return node("Flatten", {node(type, {grouped}, {{"axis", 2}})});
  }

  /// As `TargetEncoding::decode`.
  Name decoded(const Name& z) {
    const TargetEncoding& targets = model_.targets;
    if (targets.link == Link::softmax || targets.link == Link::log_softmax) return softmax(z);
    if (targets.task() == Task::classify) {
      if (targets.link == Link::identity) return z;
      const Name negated = node("Neg", {z});
      if (targets.outputs() == 1) return joined({node("Sigmoid", {negated}), node("Sigmoid", {z})});
      return node("Softmax", {node("Neg", {node("Softplus", {negated})})}, {{"axis", 1}});
    }
    std::vector<float> means;
    std::vector<float> deviations;
    for (const Spread& spread : targets.spreads) {
      const double added_later = output_type_ == kDouble ? targets.offsets[means.size()] : 0;
      means.push_back(static_cast<float>(spread.mean - added_later));
      deviations.push_back(static_cast<float>(spread.deviation));
    }
    Name values = scaled(targets.link == Link::sigmoid ? node("Sigmoid", {z}) : z, {}, deviations);
    if (std::ranges::count(means, 0.0F) < std::ssize(means)) values = node("Add", {values, floats(means)});
    if (targets.link == Link::exp) values = node("Exp", {values});
    return targets.quantiles.size() > 1 ? sorted_in_runs(values, std::ssize(targets.quantiles)) : values;
  }

  const FittedModel& model_;
  ElementType input_type_ = type_of_features(model_);
  ElementType output_type_ = type_of_predictions(model_.targets);
  /// Of the current member's parameters.
  std::string prefix_;
};

}  // namespace

int exported_opset(const FittedModel& model) {
  constexpr int kUsualOpset = 17;
  const auto has_grid = [](const Member& member) { return member.network.grid() != nullptr; };
  return std::ranges::any_of(model.members, has_grid) ? kGridOpset : kUsualOpset;
}

proto::GraphProto export_graph(const FittedModel& model) {
  proto::GraphProto graph;
  graph.set_name("sprintnn");
  Exporter(model, graph).write();
  return graph;
}

}  // namespace sprintnn::onnx
