#include "net/network_spec.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/input_stream.hpp"
#include "core/json.hpp"
#include "net/layer_list.hpp"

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

}  // namespace

Network build_network(const std::string& spec, Network start, int outputs, std::optional<int> numbers) {
  const bool is_file = spec.ends_with(".json") || spec.find('/') != std::string::npos;
  Item items = is_file ? read_network_file(spec) : split_items(spec == "digits" ? kDigitsLayers : spec);
  if (outputs > 0) items.push_back(item_of(node::Dense{outputs}));
  append_items(start, items, is_file ? spec : "--network", numbers);
  return start;
}

Network make_mlp(Network start, std::span<const int> hidden, int outputs, const HiddenStyle& style) {
  Network network = std::move(start);
  for (std::size_t i = 0; i < hidden.size(); ++i) {
    const NodeId input = network.output();
    if (style.normalize && i > 0) network.append(node::Normalize{});
    network.append(node::Dense{hidden[i]});
    if (style.activation != Activation::identity) network.append(node::Activate{style.activation});
    if (style.dropout > 0) network.append(node::Dropout{style.dropout});
    if (style.residual && i > 0 && hidden[i] == hidden[i - 1])
      network.add(node::Combine{BinaryFunction::add}, {input, network.output()});
  }
  if (style.normalize && !hidden.empty()) network.append(node::Normalize{});
  network.append(node::Dense{outputs});
  return network;
}

}  // namespace sprintnn
