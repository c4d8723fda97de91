#include "net/network_json.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "core/fail.hpp"
#include "core/overloaded.hpp"
#include "core/text.hpp"
#include "net/layer_chain.hpp"
#include "net/layer_list.hpp"

namespace sprintnn {
namespace {

Item sides_of(const MapShape& maps) { return {maps.channels, maps.height, maps.width}; }

Item sides_of(const Shape& shape) {
  return shape.holds_maps() ? sides_of(shape.maps) : Item::array({shape.size});
}

/// From [size] or [channels, height, width].
Shape read_shape(const Item& sides) {
  if (!sides.is_array() || (sides.size() != 1 && sides.size() != 3))
    fail<OptionError>("a shape must have one number or three");
  const std::vector<int> numbers = whole_numbers(sides, "shape", sides.size());
  if (numbers.size() == 1) return {numbers[0]};
  const MapShape maps{numbers[0], numbers[1], numbers[2]};
  if (maps.empty() || maps.positions() == 0 || maps.positions() > kMostUnits)
    fail<OptionError>("there are no maps of {}", maps.text());
  return Shape::of(maps);
}

/// It holds the scales themselves, since their last bits decide the levels' sizes.
Item grid_item(const GridShape& grid) {
  Item item{{"type", "hashgrid"},
            {"features", grid.features},
            {"log2", grid.log2_entries},
            {"blend", grid.smooth ? "smoothstep" : "linear"}};
  for (const GridLevel& level : grid.levels) item["scales"].push_back(level.scale);
  return item;
}

Item node_to_item(const Node& node) {
  return std::visit(
      Overloaded{
          [](const node::Input&) -> Item { throw std::logic_error("a second input"); },
          [&](const node::Constant&) { return Item{{"type", "constant"}, {"shape", sides_of(node.shape)}}; },
          [](const node::Activate& n) { return Item{{"type", "function"}, {"function", n.function.text()}}; },
          [](const node::Dropout& n) { return Item{{"type", "dropout"}, {"share", n.share}}; },
          [](const node::Normalize&) { return Item{{"type", "layernorm"}}; },
          [](const node::Combine& n) { return Item{{"type", name_of(n.function)}}; },
          [](const node::Concatenate&) { return Item{{"type", "concatenate"}}; },
          [](const node::Slice& n) {
            return Item{{"type", "slice"}, {"first", n.first}, {"count", n.count}};
          },
          [&](const node::Reshape&) { return Item{{"type", "reshape"}, {"shape", sides_of(node.shape)}}; },
          [](const node::Periodic& n) {
            const auto [kept, first_number, numbers, waves] = n.columns;
            return Item{{"type", "periodic"},
                        {"kept", kept},
                        {"first_number", first_number},
                        {"numbers", numbers},
                        {"waves", waves}};
          },
          [](const node::HashGrid& n) { return grid_item(n.grid); },
          [](const auto& layer) { return item_of(layer); }},
      node.op);
}

NodeOp node_from_item(const Item& item, const Shape& operand) {
  const std::string type = item.at("type");
  if (is_one_of(type, {"dense", "conv", "maxpool", "avgpool"})) return layer_of(item, operand);
  if (type == "constant") return node::Constant{read_shape(item.at("shape"))};
  if (type == "function") return node::Activate{parse_function(item.at("function").get<std::string>())};
  if (type == "dropout") return node::Dropout{item.at("share").get<float>()};
  if (type == "layernorm") return node::Normalize{};
  if (type == "concatenate") return node::Concatenate{};
  if (type == "slice")
    return node::Slice{whole_number(item.at("first"), "first"), whole_number(item.at("count"), "count")};
  if (type == "periodic") {
    const auto field = [&](const char* name) { return whole_number(item.at(name), name); };
    return node::Periodic{{field("kept"), field("first_number"), field("numbers"), field("waves")}};
  }
  if (type == "hashgrid") {
    return node::HashGrid{
        GridShape::with_scales(static_cast<int>(operand.size), whole_number(item.at("features"), "features"),
                               whole_number(item.at("log2"), "log2"), item.at("blend") == "smoothstep",
                               item.at("scales").get<std::vector<float>>())};
  }
  if (type == "reshape") return node::Reshape{read_shape(item.at("shape")).maps};
  if (std::ranges::count(kNames<BinaryFunction>, type) == 0)
    fail<OptionError>("there is no {} node", in_quotes(type));
  return node::Combine{from_name<BinaryFunction>(type)};
}

void add_node(Network& network, Item item) {
  std::vector<NodeId> operands;
  for (const Item& operand : item.at("from")) operands.push_back(whole_number(operand, "operand"));
  item.erase("from");
  const bool has_operand = !operands.empty() && operands[0] <= network.output();
  network.add(node_from_item(item, has_operand ? network.shape(operands[0]) : Shape{}), operands);
  // A field that this version ignored could change every prediction.
  if (const Item understood = node_to_item(network.nodes().back()); understood != item)
    fail<OptionError>("its fields should be {}", understood.dump());
}

void read_nodes(const Item& description, Network& network) {
  if (description.contains("picture")) {
    network.set_picture(read_shape(description["picture"]).maps);
    if (network.picture().size() != network.inputs() || !network.embeddings().empty())
      fail<OptionError>("the picture does not fit the network's inputs");
  }
  for (const Item& item : description.at("nodes")) {
    const NodeId id = network.output() + 1;
    try {
      add_node(network, item);
    } catch (const OptionError& error) {
      fail<OptionError>("the network, node {}: {}", id, error.what());
    }
  }
  network.check_connected();
}

Item layers_of(const Network& network, std::span<const ChainLink> links) {
  Item layers = Item::array();
  if (!network.picture().empty())
    layers.push_back({{"type", "input"}, {"shape", sides_of(network.picture())}});
  for (const ChainLink& link : links) {
    const Node& layer = network.nodes()[link.layer];
    Item item = node_to_item(layer);
    item.update({{"activation", link.activation.text()}, {"dropout", link.dropout}});
    if (layer.as<node::Dense>()) item.update({{"normalize", link.normalize}, {"residual", link.residual}});
    layers.push_back(std::move(item));
  }
  return layers;
}

/// The rules that differ from those which the same nodes start with.
Item changed_update_rules(const Network& network) {
  Network usual(network.inputs(), network.embeddings());
  for (const Node& node : std::span(network.nodes()).subspan(1)) usual.add(node.op, node.operands);
  Item rules = Item::object();
  for (std::size_t i = 0; i < usual.parameters().size(); ++i) {
    if (const Parameter& own = network.parameters()[i]; own.update != usual.parameters()[i].update)
      rules[own.name] = {{"rate", own.update.rate_factor}, {"decay", own.update.decay_factor}};
  }
  return rules;
}

void read_update_rules(const Item& rules, Network& network) {
  const std::vector<Parameter>& parameters = network.parameters();
  for (const auto& rule : rules.items()) {
    const auto found = std::ranges::find(parameters, rule.key(), &Parameter::name);
    if (found == parameters.end())
      fail<OptionError>("the network has no parameter {}", in_quotes(rule.key()));
    network.set_update_rule(static_cast<int>(found - parameters.begin()),
                            {rule.value().at("rate"), rule.value().at("decay")});
  }
}

Network read_inputs(const Item& description) {
  const int inputs = whole_number(description.at("inputs"), "inputs");
  std::vector<Embedding> embeddings;
  Index embedded = 0;
  for (const Item& item : description.at("embeddings")) {
    const Embedding embedding{item.at("source"), item.at("categories"), item.at("width")};
    if (embedding.source < 0 || embedding.categories < 1 || embedding.width < 1)
      fail<OptionError>("an embedding is empty");
    embedded += embedding.width;
    embeddings.push_back(embedding);
  }
  if (inputs < 1 || embedded > inputs) fail<OptionError>("the number of inputs is wrong");
  return Network(inputs, std::move(embeddings));
}

}  // namespace

nlohmann::json network_to_json(const Network& network) {
  Item description{{"inputs", network.inputs()}, {"embeddings", Item::array()}};
  for (const auto& [source, categories, width] : network.embeddings())
    description["embeddings"].push_back({{"source", source}, {"categories", categories}, {"width", width}});
  if (Item rules = changed_update_rules(network); !rules.empty()) description["updates"] = std::move(rules);
  if (const auto links = as_layer_chain(network)) {
    description["layers"] = layers_of(network, *links);
    return description;
  }
  if (!network.picture().empty()) description["picture"] = sides_of(network.picture());
  Item& nodes = description["nodes"] = Item::array();
  for (const Node& node : std::span(network.nodes()).subspan(1)) {
    nodes.push_back(node_to_item(node));
    nodes.back()["from"] = node.operands;
  }
  return description;
}

Network network_from_json(const nlohmann::json& description) {
  Network network = read_inputs(description);
  if (description.contains("nodes")) {
    read_nodes(description, network);
  } else {
    const Item& layers = description.at("layers");
    if (layers.is_array()) append_items(network, layers, "the network");
    if (network.depth() == 0) fail<OptionError>("the network has no layers");
  }
  if (description.contains("updates")) read_update_rules(description["updates"], network);
  return network;
}

}  // namespace sprintnn
