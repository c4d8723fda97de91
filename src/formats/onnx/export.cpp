#include "formats/onnx/export.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>

#include "core/fail.hpp"
#include "formats/onnx/graph_writer.hpp"
#include "net/network_spec.hpp"

namespace sprintnn::onnx {
namespace {

/// The name of a value in the graph.
using Name = std::string;
using Sizes = std::vector<Index>;

class Exporter : GraphWriter {
 public:
  Exporter(const FittedModel& model, proto::GraphProto& graph) : GraphWriter(graph), model_(model) {}

  void write() {
    const MapShape& picture = model_.members.front().network.picture;
    const InputMap& map = model_.input_map;
    const bool takes_pictures = model_.schema.header.image && picture.size() == map.row_size();
    const Name rows =
        takes_pictures
            ? node("Flatten", {input("pictures", {picture.channels, picture.height, picture.width})})
            : input("features", {map.row_size()});
    const Name encoded = map.is_plain() ? plain_inputs(rows, !takes_pictures) : shaped_inputs(rows);
    std::vector<Name> predictions(model_.members.size());
    for (std::size_t index = 0; index < predictions.size(); ++index) {
      prefix_ = predictions.size() == 1 ? "" : fmt::format("members.{}.", index);
      predictions[index] = decoded(outputs(model_.members[index], rows, encoded));
    }
    output("predictions", predictions.size() == 1 ? predictions.front() : node("Mean", predictions),
           {std::ssize(model_.targets.columns())});
  }

 private:
  Name scaled(Name values, std::span<const float> shifts, std::span<const float> scales) {
    if (std::ranges::count(shifts, 0.0F) < std::ssize(shifts)) values = node("Sub", {values, floats(shifts)});
    if (std::ranges::count(scales, 1.0F) < std::ssize(scales)) values = node("Mul", {values, floats(scales)});
    return values;
  }

  Name zero_where_missing(const Name& given, const Name& values) {
    return node("Where", {node("IsNaN", {given}), number(0), values});
  }

  Name as_float(const Name& truth) {
    return node("Cast", {truth}, {{"to", Index{proto::TensorProto::FLOAT}}});
  }
  Name times(const Name& values, float factor) { return node("Mul", {values, number(factor)}); }
  Name clamped(const Name& values, float least, float most) {
    return node("Clip", {values, number(least), number(most)});
  }

  Name plain_inputs(const Name& rows, bool may_miss) {
    const Name values = scaled(rows, model_.input_map.shift, model_.input_map.scale);
    return may_miss ? zero_where_missing(rows, values) : values;
  }

  Name inputs_of_shape(const Name& rows, InputShape shape, const std::vector<int>& inputs) {
    Sizes sources;
    std::vector<float> shifts;
    std::vector<float> scales;
    for (const int i : inputs) {
      sources.push_back(model_.input_map.source[i]);
      shifts.push_back(model_.input_map.shift[i]);
      scales.push_back(model_.input_map.scale[i]);
    }
    const Name given = columns(rows, sources);
    if (shape == InputShape::missing) return as_float(node("IsNaN", {given}));
    if (shape == InputShape::equals) return as_float(node("Equal", {given, floats(shifts)}));
    Name z = zero_where_missing(given, scaled(given, shifts, scales));
    if (shape == InputShape::ramp) return clamped(z, 0, 1);
    if (shape == InputShape::sine) return node("Sin", {z});
    if (shape == InputShape::linear) return z;
    z = clamped(z, -1e9F, 1e9F);
    return node("Div", {z, node("Sqrt", {node("Add", {times(node("Mul", {z, z}), 1.0F / 9), number(1)})})});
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
    const Name index =
        node("Cast", {node("Where", {known, code, number(0)})}, {{"to", Index{proto::TensorProto::INT64}}});
    return node("Mul", {node("Flatten", {node("Gather", {table, index})}), as_float(known)});
  }

  Name activation(const Name& z, Activation kind) {
    switch (kind) {
      case Activation::identity:
        break;
      case Activation::relu:
        return node("Relu", {z});
      case Activation::leaky_relu:
        return node("LeakyRelu", {z}, {{"alpha", 0.01F}});
      case Activation::tanh:
        return node("Tanh", {z});
      case Activation::scaled_tanh:
        return times(node("Tanh", {times(z, 2.0F / 3)}), 1.7159F);
      case Activation::sigmoid:
        return node("Sigmoid", {z});
      case Activation::gelu: {
        const Name erf = node("Erf", {node("Div", {z, number(std::numbers::sqrt2_v<float>)})});
        return times(node("Mul", {z, node("Add", {erf, number(1)})}), 0.5F);
      }
      case Activation::silu:
        return node("Mul", {z, node("Sigmoid", {z})});
      case Activation::softplus:
        return node("Softplus", {z});
      case Activation::sine:
        return node("Sin", {z});
      default:
        fail<OptionError>("{} has no ONNX form", name_of(kind));
    }
    return z;
  }

  Name parameter(const char* kind, std::size_t index, const char* part) {
    return fmt::format("{}{}.{}.{}", prefix_, kind, index, part);
  }

  Name dense(const Name& x, const Layer& layer, int index, int inputs) {
    const Name read = layer.normalize ? node("LayerNormalization", {x, floats(std::vector(inputs, 1.0F))},
                                             {{"axis", -1}, {"epsilon", 1e-5F}})
                                      : x;
    const Name y = activation(
        node("Gemm", {read, parameter("layers", index, "weight"), parameter("layers", index, "bias")},
             {{"transB", 1}}),
        layer.activation);
    return layer.residual ? node("Add", {x, y}) : y;
  }

  Name slid(const Name& maps, const Layer& layer, int index) {
    const auto& [y, x, counts_padding] = layer.window;
    std::vector<Attribute> attributes{{"kernel_shape", Sizes{y.size, x.size}},
                                      {"strides", Sizes{y.stride, x.stride}},
                                      {"pads", Sizes{y.pad_before, x.pad_before, y.pad_after, x.pad_after}}};
    if (layer.kind == LayerKind::max_pool) return node("MaxPool", {maps}, attributes);
    if (layer.kind == LayerKind::average_pool) {
      attributes.push_back({"count_include_pad", counts_padding ? 1 : 0});
      return node("AveragePool", {maps}, attributes);
    }
    attributes.push_back({"dilations", Sizes{y.dilation, x.dilation}});
    return node("Conv", {maps, parameter("layers", index, "weight"), parameter("layers", index, "bias")},
                attributes);
  }

  Name outputs(const Member& member, const Name& rows, const Name& encoded) {
    const Network& network = member.network;
    for (const ParameterBlock& block : parameter_blocks(network))
      tensor(prefix_ + block.name, block.shape,
             std::span(member.parameters).subspan(block.first, block.count));
    std::vector<Name> parts(network.embeddings.size() + 1, encoded);
    for (std::size_t i = 0; i < network.embeddings.size(); ++i)
      parts[i] = embedded(rows, network.embeddings[i], parameter("embeddings", i, "weight"));
    Name x = joined(parts);
    if (const MapShape& picture = network.picture; !network.layers.front().is_dense())
      x = node("Reshape", {x, integers({0, picture.channels, picture.height, picture.width})});
    for (int index = 0; index < network.depth(); ++index) {
      const Layer& layer = network.layers[index];
      if (layer.is_dense()) {
        x = dense(x, layer, index, network.shape(index).inputs);
        continue;
      }
      x = activation(slid(x, layer, index), layer.activation);
      if (index + 1 == network.depth() || network.layers[index + 1].is_dense()) x = node("Flatten", {x});
    }
    return x;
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
      means.push_back(static_cast<float>(spread.mean));
      deviations.push_back(static_cast<float>(spread.deviation));
    }
    const Name values = scaled(targets.link == Link::sigmoid ? node("Sigmoid", {z}) : z, {}, deviations);
    return std::ranges::count(means, 0.0F) < std::ssize(means) ? node("Add", {values, floats(means)})
                                                               : values;
  }

  const FittedModel& model_;
  /// Of the current member's parameters.
  std::string prefix_;
};

}  // namespace

proto::GraphProto export_graph(const FittedModel& model) {
  proto::GraphProto graph;
  graph.set_name("sprintnn");
  Exporter(model, graph).write();
  return graph;
}

}  // namespace sprintnn::onnx
