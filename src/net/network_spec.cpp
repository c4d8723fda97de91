#include "net/network_spec.hpp"

#include "core/fail.hpp"
#include "core/input_stream.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "net/layer_item.hpp"

namespace sprintnn {
namespace {

nlohmann::json read_network_file(const std::string& path) {
  constexpr std::size_t kMostBytes = 1U << 20U;
  InputStream stream(path);
  const std::string_view text = stream.peek(kMostBytes + 1);
  if (text.size() > kMostBytes) fail<DataError>("{}: it is too large for a network's description", path);
  try {
    nlohmann::json layers = parse_json(text);
    if (layers.is_object() && layers.contains("layers")) layers = nlohmann::json(layers["layers"]);
    if (!layers.is_array())
      fail<DataError>("{}: it must hold a list of layers, such as [\"dense:64\", \"relu\"]", path);
    return layers;
  } catch (const nlohmann::json::exception& error) {
    fail<DataError>("{}: it is not JSON ({})", path, error.what());
  } catch (const std::out_of_range& error) {
    fail<DataError>("{}: {} for a network's description", path, error.what());
  }
}

nlohmann::json split_network_line(std::string_view line) {
  std::vector<std::string_view> items = split_at(line, ',');
  if (items.back().empty()) items.pop_back();
  return items;
}

void add_items(LayerAppender& appender, const nlohmann::json& items, const std::string& source) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto fail_at = [&](std::string_view problem) {
      const nlohmann::json& name =
          items[i].is_object() && items[i].contains("type") ? items[i]["type"] : items[i];
      fail<OptionError>("{}, layer {}{}: {}", source, i + 1,
                        name.is_string() ? " (" + in_quotes(name.get<std::string>()) + ")" : "", problem);
    };
    try {
      appender.add(items[i]);
    } catch (const OptionError& error) {
      fail_at(error.what());
    } catch (const nlohmann::json::exception&) {
      fail_at("a value is of the wrong type");
    }
  }
}

}  // namespace

Network build_network(const std::string& spec, Network start, int outputs) {
  const bool is_file = spec.ends_with(".json") || spec.find('/') != std::string::npos;
  const std::string source = is_file ? spec : "--network";
  nlohmann::json items =
      is_file ? read_network_file(spec) : split_network_line(spec == "digits" ? kDigitsLayers : spec);
  if (outputs > 0) items.push_back({{"type", "dense"}, {"units", outputs}});
  LayerAppender appender(start);
  add_items(appender, items, source);
  appender.finish();
  return start;
}

nlohmann::json network_to_json(const Network& network) {
  nlohmann::json description{{"inputs", network.inputs},
                             {"layers", nlohmann::json::array()},
                             {"embeddings", nlohmann::json::array()}};
  if (const MapShape& picture = network.picture; !picture.empty())
    description["layers"].push_back(
        {{"type", "input"}, {"shape", {picture.channels, picture.height, picture.width}}});
  for (const Layer& layer : network.layers) description["layers"].push_back(layer_to_item(layer));
  for (const auto& [source, categories, width] : network.embeddings)
    description["embeddings"].push_back({{"source", source}, {"categories", categories}, {"width", width}});
  return description;
}

Network network_from_json(const nlohmann::json& description) {
  Network network{.inputs = description.at("inputs"), .layers = {}};
  Index embedded = 0;
  for (const nlohmann::json& item : description.at("embeddings")) {
    const Embedding& embedding = network.embeddings.emplace_back(
        Embedding{item.at("source"), item.at("categories"), item.at("width")});
    if (embedding.source < 0 || embedding.categories < 1 || embedding.width < 1)
      fail<OptionError>("an embedding is empty");
    embedded += embedding.width;
  }
  if (network.inputs < 1 || network.inputs > kMostUnits || embedded > network.inputs)
    fail<OptionError>("the number of inputs is wrong");
  LayerAppender appender(network);
  add_items(appender, description.at("layers"), "the network");
  appender.finish();
  if (network.layers.empty()) fail<OptionError>("the network has no layers");
  return network;
}

std::vector<ParameterBlock> parameter_blocks(const Network& network) {
  std::vector<ParameterBlock> blocks;
  for (int index = 0; index < network.depth(); ++index) {
    const Layer& layer = network.layers[index];
    if (!layer.has_weights()) continue;
    const LayerShape shape = network.shape(index);
    blocks.push_back({fmt::format("layers.{}.weight", index),
                      layer.is_dense() ? std::vector<Index>{shape.outputs, shape.inputs}
                                       : std::vector<Index>{shape.outputs, shape.reads.channels,
                                                            layer.window.y.size, layer.window.x.size},
                      shape.weights, shape.biases - shape.weights});
    blocks.push_back({fmt::format("layers.{}.bias", index), {shape.outputs}, shape.biases, shape.outputs});
  }
  for (std::size_t index = 0; index < network.embeddings.size(); ++index) {
    const auto& [source, categories, width] = network.embeddings[index];
    blocks.push_back({fmt::format("embeddings.{}.weight", index),
                      {categories, width},
                      network.table_start(index),
                      Index{categories} * width});
  }
  return blocks;
}

std::vector<std::string> describe_layers(const Network& network) {
  std::vector<std::string> lines;
  for (int index = 0; index < network.depth(); ++index) {
    const Layer& layer = network.layers[index];
    std::string line =
        layer.is_dense()
            ? fmt::format("dense {}", layer.units)
            : fmt::format("{} {}x{} -> {}", layer_to_item(layer)["type"].get<std::string>(),
                          layer.window.y.size, layer.window.x.size, network.shape(index).gives.text());
    if (layer.activation != Activation::identity) line += fmt::format(" {}", name_of(layer.activation));
    if (layer.normalize) line += " normalized";
    if (layer.residual) line += " residual";
    lines.push_back(line);
  }
  return lines;
}

}  // namespace sprintnn
