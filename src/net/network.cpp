#include "net/network.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "core/normal.hpp"
#include "core/random.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

/// Small, so that a rare category starts near the unknown one, whose inputs are 0.
constexpr float kEmbeddingBound = 0.1F;

Index product_of(std::span<const Index> shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

float initial_value(const Parameter& parameter, unsigned key, Index i) {
  const auto& [bound, stream, first_draw, kind] = parameter.initialization;
  const Index half = parameter.count / 2;
  if (kind == Initialization::Kind::phases) return i < half ? 0 : std::numbers::pi_v<float> / 2;
  if (kind == Initialization::Kind::uniform)
    return bound * random_symmetric(key, static_cast<unsigned>(first_draw + i));
  const auto draw = static_cast<unsigned>(2 * (i % half));
  return bound * static_cast<float>(normal_of(random_symmetric(key, draw), random_symmetric(key, draw + 1)));
}

}  // namespace

Network::Network(int inputs, std::vector<Embedding> embeddings)
    : nodes_{Node{{{}, {inputs}}, node::Input{inputs}}}, embeddings_(std::move(embeddings)) {
  for (const Embedding& embedding : embeddings_) {
    parameters_.push_back({.name = fmt::format("embeddings.{}.weight", parameters_.size()),
                           .shape = {embedding.categories, embedding.width},
                           .count = Index{embedding.categories} * embedding.width});
  }
  place_tables(0);
}

NodeId Network::add(const NodeOp& op, std::vector<NodeId> operands) {
  if (std::ssize(nodes_) == kMostNodes) fail<OptionError>("a network may have at most {} nodes", kMostNodes);
  if (const int count = std::visit([](const auto& kind) { return kind.kOperands; }, op);
      std::ssize(operands) != count)
    fail<OptionError>("it takes {}, not {}", count_of(count, "operand"), operands.size());
  std::vector<Shape> shapes;
  for (const NodeId operand : operands) {
    if (operand < 0 || operand > output())
      fail<OptionError>("it reads node {}, which is not before it", operand);
    if (operand == kInput && grid() != nullptr) fail<OptionError>("only the hash grid may read the inputs");
    shapes.push_back(shape(operand));
  }
  Node node{{std::move(operands), std::visit([&](const auto& kind) { return kind.shape(shapes); }, op)}, op};
  if (node.shape.size > kMostUnits)
    fail<OptionError>("its output of {} has more than {} values", node.shape.text(), kMostUnits);

  if (node.as<node::Dense>() || node.as<node::Periodic>() || node.slides_a_window()) {
    if (depth_ == kMostLayers) fail<OptionError>("a network may have at most {} layers", kMostLayers);
    node.layer = depth_++;
  }
  if (const auto* dense = node.as<node::Dense>()) {
    add_weights_and_biases(node, dense->weight_shape(shapes[0]));
  } else if (const auto* convolution = node.as<node::Convolution>()) {
    add_weights_and_biases(node, convolution->weight_shape(shapes[0]));
  } else if (const auto* periodic = node.as<node::Periodic>()) {
    add_periodic_parameters(node, periodic->columns);
  } else if (const auto* hash_grid = node.as<node::HashGrid>()) {
    add_grid_table(node, hash_grid->grid);
  } else if (node.as<node::Constant>()) {
    const int index = constants_++;
    node.parameter = add_parameter({.name = fmt::format("constants.{}.value", index),
                                    .shape = {node.shape.size},
                                    .initialization = {.bound = 1, .stream = kMostLayers + 1 + index},
                                    .update = {.rate_factor = 0, .decay_factor = 0}});
  }
  place_tables(first_table());
  nodes_.push_back(std::move(node));
  return output();
}

/// Weights of variance 1 / inputs keep the signal's scale through the layers. Random biases spread the units'
/// bends over the inputs, which matters where there are only one or two of those.
void Network::add_weights_and_biases(Node& node, std::vector<Index> weight_shape) {
  const Index outputs = weight_shape.front();
  const Index inputs = product_of(std::span(weight_shape).subspan(1));
  const float bound = 1 / std::sqrt(static_cast<float>(inputs));
  node.parameter = add_parameter({.name = fmt::format("layers.{}.weight", node.layer),
                                  .shape = std::move(weight_shape),
                                  .initialization = {std::sqrt(3.0F) * bound, node.layer, 0}});
  add_parameter({.name = fmt::format("layers.{}.bias", node.layer),
                 .shape = {outputs},
                 .initialization = {bound, node.layer, inputs * outputs},
                 .update = {.decay_factor = 0}});
}

/// The gains learn quickly and decay, so that an input or a wave that does not help soon fades out.
void Network::add_periodic_parameters(Node& node, const PeriodicColumns& columns) {
  if (!nodes_.back().as<node::Input>()) fail<OptionError>("it must come first");
  if (columns.kept < embedded_inputs()) fail<OptionError>("it must keep the embeddings' values");
  node.parameter = add_parameter({.name = "layers.0.weight",
                                  .shape = {node.shape.size, kPeriodicWeights},
                                  .initialization = {.bound = 1},
                                  .update = {.decay_factor = 0}});
  add_parameter({.name = "layers.0.gain",
                 .shape = {node.shape.size},
                 .update = {.rate_factor = 6, .decay_factor = 0.25F}});
}

/// It starts near 0, so that the coarse levels, which every row teaches, take the lead.
void Network::add_grid_table(Node& node, const GridShape& grid) {
  if (output() != kInput) fail<OptionError>("it must come first");
  if (!embeddings_.empty() || !picture_.empty())
    fail<OptionError>("it takes coordinates, and not categories or pictures");
  node.parameter = add_parameter({.name = "grids.0.weight",
                                  .shape = {grid.entries(), grid.features},
                                  .initialization = {.bound = 1e-4F, .stream = kMostLayers},
                                  .update = {.decay_factor = 0}});
}

int Network::add_parameter(Parameter parameter) {
  const Index offset = parameter.offset = first_table();
  const Index count = parameter.count = product_of(parameter.shape);
  const auto place = static_cast<int>(parameters_.size() - embeddings_.size());
  parameters_.insert(parameters_.begin() + place, std::move(parameter));
  place_tables(offset + count);
  return place;
}

/// The tables stay last as the network grows, and draw from the stream after the last layer's.
void Network::place_tables(Index first) {
  for (Parameter& table : std::span(parameters_).last(embeddings_.size())) {
    table.offset = first;
    table.initialization = {kEmbeddingBound, depth_, first};
    first += table.count;
  }
}

void Network::set_update_rule(int parameter, const UpdateRule& rule) {
  Parameter& own = parameters_.at(parameter);
  const auto is_factor = [](float factor) { return factor >= 0 && std::isfinite(factor); };
  if (!is_factor(rule.rate_factor) || !is_factor(rule.decay_factor))
    fail<OptionError>("the factors for the rate and the decay of {} must be 0 or more", own.name);
  const auto owner = std::ranges::find(nodes_, parameter, &Node::parameter);
  if (owner != nodes_.end() && owner->as<node::Constant>())
    fail<OptionError>("{} is a constant, which no step updates", own.name);
  own.update = rule;
}

void Network::scale_initialization(NodeId layer, float factor) {
  for (const int part : {0, 1})
    parameters_.at(nodes_.at(layer).parameter + part).initialization.bound *= factor;
}

void Network::check_connected() const {
  std::vector<bool> is_read(nodes_.size());
  for (const Node& node : nodes_) {
    for (const NodeId operand : node.operands) is_read[operand] = true;
  }
  if (const auto unread = std::find(is_read.begin(), is_read.end(), false) - is_read.begin();
      unread < output())
    fail<OptionError>("nothing reads node {}", unread);
}

bool Network::has_windows() const { return std::ranges::any_of(nodes_, &Node::slides_a_window); }

const GridShape* Network::grid() const {
  const auto* const first = nodes_.size() > 1 ? nodes_[1].as<node::HashGrid>() : nullptr;
  return first != nullptr ? &first->grid : nullptr;
}

double Network::multiply_adds() const {
  constexpr double kForEachCorner = 64;
  const GridShape* const own = grid();
  double sum = own != nullptr ? kForEachCorner * own->corners() * own->level_count() : 0;
  for (const Node& node : nodes_) {
    if (node.has_weights())
      sum += static_cast<double>(parameters_[node.parameter].count) *
             static_cast<double>(node.shape.maps.positions());
  }
  return sum;
}

int Network::embedded_inputs() const {
  int sum = 0;
  for (const Embedding& embedding : embeddings_) sum += embedding.width;
  return sum;
}

std::vector<float> initial_parameters(const Network& network, std::uint64_t seed) {
  std::vector<float> values(network.parameter_count());
  for (const Parameter& parameter : network.parameters()) {
    const unsigned key = random_key(seed, Stream::initial_weights, parameter.initialization.stream);
    for (Index i = 0; i < parameter.count; ++i)
      values[parameter.offset + i] = initial_value(parameter, key, i);
  }
  for (const Node& node : network.nodes()) {
    if (const auto* periodic = node.as<node::Periodic>()) {
      const Parameter& weights = network.parameters()[node.parameter];
      periodic->initialize(weights.initialization.bound,
                           random_key(seed, Stream::initial_weights, node.layer),
                           std::span(values).subspan(weights.offset));
    }
  }
  return values;
}

}  // namespace sprintnn
