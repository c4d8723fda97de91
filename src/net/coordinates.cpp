#include "net/coordinates.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"

namespace sprintnn {
namespace {

constexpr UpdateRule kFrozen{0, 0};

bool applies(const Node& node, UnaryFunction::Kind kind) {
  const auto* activate = node.as<node::Activate>();
  return activate != nullptr && activate->function.kind == kind;
}

/// Sitzmann and others (2020) chose these so that every layer's sines see sums of deviation 1.
void start_as_in_siren(Network& network, NodeId layer, float omega) {
  const Node& dense = network.nodes()[layer];
  const auto inputs = static_cast<float>(network.shape(dense.operands[0]).size);
  const float bound = dense.operands[0] == Network::kInput ? 1 / inputs : std::sqrt(6 / inputs) / omega;
  network.set_initialization(dense.parameter, {bound, dense.layer});
}

}  // namespace

CoordinateEncoding coordinate_encoding(const Network& network) {
  const std::vector<Node>& nodes = network.nodes();
  if (network.grid() != nullptr) return CoordinateEncoding::hash_grid;
  if (nodes.size() < 3 || nodes[1].as<node::Dense>() == nullptr) return CoordinateEncoding::none;
  if (applies(nodes[2], UnaryFunction::Kind::scaled_sine)) return CoordinateEncoding::siren;
  return applies(nodes[2], UnaryFunction::Kind::sine) && network.parameters().front().update == kFrozen
             ? CoordinateEncoding::fourier
             : CoordinateEncoding::none;
}

bool needs_float32(const Network& network) {
  const CoordinateEncoding encoding = coordinate_encoding(network);
  return encoding == CoordinateEncoding::fourier || encoding == CoordinateEncoding::siren;
}

void append_hash_grid(Network& network, const Item& item) {
  const auto count = [&](const char* field, int usual) {
    return item.contains(field) ? whole_number(item[field], field) : usual;
  };
  const std::string blend = item.value("blend", "linear");
  if (blend != "linear" && blend != "smoothstep") fail<OptionError>("its blend must be linear or smoothstep");
  network.append(node::HashGrid{GridShape::with_scales(
      network.inputs(), count("features", 2), count("log2", 19), blend == "smoothstep",
      grid_scales(count("levels", 16), item.value("base", 16.0), item.value("growth", 1.45)))});
}

/// Fixed waves are a dense layer that never learns, and a sine. So every fused kernel and every export takes
/// them as they are.
void append_fourier(Network& network, const Item& item) {
  constexpr double kUsualCycles = 10;
  constexpr double kMostCycles = 1000;
  if (network.output() != Network::kInput) fail<OptionError>("it must come first");
  if (!item.contains("waves")) fail<OptionError>("it needs its number of waves, as in fourier:64:sigma=10");
  const int waves = whole_number(item["waves"], "waves");
  if (waves < 1) fail<OptionError>("it must have at least one wave");
  const double sigma = item.value("sigma", kUsualCycles);
  if (!(sigma > 0 && sigma <= kMostCycles))
    fail<OptionError>("its sigma must be above 0 and at most {}, not {}", kMostCycles, sigma);
  const NodeId layer = network.append(node::Dense{2 * waves});
  const int weights = network.nodes()[layer].parameter;
  network.set_initialization(weights, {.bound = static_cast<float>(2 * std::numbers::pi * sigma),
                                       .kind = Initialization::Kind::frequencies});
  network.set_initialization(weights + 1, {.kind = Initialization::Kind::phases});
  for (const int parameter : {weights, weights + 1}) network.set_update_rule(parameter, kFrozen);
  network.append(node::Activate{Activation::sine});
}

void append_siren(Network& network, float omega) {
  if (!(omega > 0 && std::isfinite(omega))) fail<OptionError>("its omega must be above 0, not {}", omega);
  if (network.nodes().back().as<node::Dense>() == nullptr)
    fail<OptionError>("it must follow a dense layer, as in dense:256,sine:omega=30");
  start_as_in_siren(network, network.output(), omega);
  network.append(node::Activate{{UnaryFunction::Kind::scaled_sine, {omega, 0}}});
}

void finish_siren(Network& network) {
  const Node& last = network.nodes().back();
  if (last.as<node::Dense>() == nullptr) return;
  if (const Node& before = network.nodes()[last.operands[0]];
      applies(before, UnaryFunction::Kind::scaled_sine))
    start_as_in_siren(network, network.output(), before.as<node::Activate>()->function.arguments[0]);
}

Network after_grid(const Network& network) {
  Network rest(network.grid()->outputs());
  // It stands in for the grid, since a node's number picks its dropout mask.
  rest.append(node::Reshape{});
  for (const Node& node : std::span(network.nodes()).subspan(2)) rest.add(node.op, node.operands);
  for (int i = 0; i < std::ssize(rest.parameters()); ++i) {
    if (const UpdateRule& rule = network.parameters()[i + 1].update; rule != rest.parameters()[i].update)
      rest.set_update_rule(i, rule);
  }
  return rest;
}

}  // namespace sprintnn
