#include "formats/c/passes.hpp"

#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "formats/c/grid.hpp"
#include "formats/c/layers.hpp"
#include "formats/c/traced.hpp"
#include "net/reverse.hpp"

namespace sprintnn::c {
namespace {

/// Each `print` adds one node's statements to the current pass, and returns the place of its value.
class PassPrinter {
 public:
  PassPrinter(Source& source, const Network& network, std::span<const float> parameters, Index reserved)
      : source_(source), network_(network), parameters_(parameters), used_(reserved) {}

  template <class AnyNode>
  void print_nodes(const std::vector<AnyNode>& nodes) {
    for (const AnyNode& node : nodes) {
      node_ = &node;
      places_.push_back(std::visit([&](const auto& op) { return this->print(op); }, node.op));
      sizes_.push_back(node.shape.size);
    }
  }

  Pass finish(NodeId input, NodeId result) {
    return {std::exchange(statements_, {}), places_[input], places_[result], used_};
  }

 private:
  [[nodiscard]] NodeId id() const { return static_cast<NodeId>(places_.size()); }
  [[nodiscard]] Index size() const { return node_->shape.size; }
  [[nodiscard]] const Place& operand(int index) const { return places_[node_->operands[index]]; }
  [[nodiscard]] NodeId operand_of(NodeId node) const { return network_.nodes()[node].operands[0]; }
  [[nodiscard]] const Shape& operand_shape(NodeId node) const { return network_.shape(operand_of(node)); }

  /// The current node's weights, or with an `index` of 1 its biases.
  [[nodiscard]] std::span<const float> parameter(int index) const {
    const Parameter& entry = network_.parameters()[network_.nodes()[id()].parameter + index];
    return parameters_.subspan(entry.offset, entry.count);
  }

  Place allocate() { return {std::exchange(used_, used_ + size())}; }

  Place call(std::string_view name, std::vector<Argument> arguments, std::string_view body) {
    Place result = allocate();
    arguments.push_back(writes("y", result));
    statements_ += source_.call(name, arguments, body);
    return result;
  }

  Place each_element(std::string_view name, std::vector<Argument> arguments, const Traced& formula) {
    return call(name, std::move(arguments),
                filled("for (int i = 0; i < $size; ++i) {\n$statements y[i] = $result;\n}",
                       {{"size", size()}, {"statements", formula.statements}, {"result", formula.result}}));
  }

  Place layer(std::string_view name, std::span<const float> weights, std::string_view body) {
    const Place& stored = weights_[id()] = {0, source_.array("weights", weights)};
    const Place& biases = biases_[id()] = {0, source_.array("biases", parameter(1))};
    return call(name, {reads("weights", stored), reads("biases", biases), reads("x", operand(0))}, body);
  }

  Place print(const node::Input& /*input*/) { return allocate(); }
  Place print(const node::Constant& /*constant*/) { return {0, source_.array("constant", parameter(0))}; }
  Place print(const node::Dropout& /*dropout*/) { return operand(0); }
  Place print(const node::Reshape& /*reshape*/) { return operand(0); }
  Place print(const node::Slice& slice) { return operand(0) + slice.first; }

  Place print(const node::Dense& dense) {
    return layer("dense", transposed_weights(parameter(0), dense.units),
                 dense_loops(source_, operand_shape(id()).size, size(), Direction::forward));
  }

  Place print(const node::Periodic& periodic) {
    return layer("periodic", parameter(0),
                 periodic_loops(periodic.columns, operand_shape(id()).size, Direction::forward));
  }

  Place print(const node::HashGrid& hash_grid) {
    const Place& table = weights_[id()] = {0, source_.array("table", parameter(0))};
    return call("grid", {reads("weights", table), reads("x", operand(0))},
                grid_loops(source_, hash_grid.grid, Direction::forward));
  }

  Place print(const node::Convolution& convolution) {
    return layer("convolution", parameter(0),
                 convolution_loops(convolution.window, operand_shape(id()).maps, node_->shape.maps,
                                   Direction::forward));
  }

  Place print(const node::Pool& pool) {
    return call("pool", {reads("x", operand(0))},
                pool_loops(pool.maximum, pool.window, operand_shape(id()).maps, node_->shape.maps,
                           Direction::forward));
  }

  Place print(const node::Normalize& /*normalize*/) {
    return call("normalize", {reads("x", operand(0))}, normalize_loops(size(), Direction::forward));
  }

  Place print(const node::Activate& activate) {
    return each_element(activate.function.formula(), {reads("x", operand(0))},
                        traced_function(activate.function, Wanted::value, "x[i]"));
  }

  Place print(const node::Combine& combine) {
    return each_element(kNames<BinaryFunction>.at(static_cast<std::size_t>(combine.function)),
                        {reads("left", operand(0)), reads("right", operand(1))},
                        traced_combination(combine.function, "left[i]", "right[i]"));
  }

  Place print(const node::Concatenate& /*concatenate*/) {
    Place result = allocate();
    const Index first = operand_shape(id()).size;
    statements_ += copy_floats(source_, operand(0), result, first);
    statements_ += copy_floats(source_, operand(1), result + first, size() - first);
    return result;
  }

  Place print(const backward::Seed& /*seed*/) { return allocate(); }

  Place print(const backward::ThroughDense& through) {
    return call("dense_backward", {reads("weights", weights_.at(through.of)), reads("g", operand(0))},
                dense_loops(source_, size(), network_.shape(through.of).size, Direction::backward));
  }

  Place print(const backward::ThroughPeriodic& through) {
    const auto& periodic = std::get<node::Periodic>(network_.nodes()[through.of].op);
    return call("periodic_backward",
                {reads("weights", weights_.at(through.of)), reads("biases", biases_.at(through.of)),
                 reads("x", places_[operand_of(through.of)]), reads("g", operand(0))},
                periodic_loops(periodic.columns, size(), Direction::backward));
  }

  Place print(const backward::ThroughGrid& through) {
    return call("grid_backward",
                {reads("weights", weights_.at(through.of)), reads("x", places_[operand_of(through.of)]),
                 reads("g", operand(0))},
                grid_loops(source_, *network_.grid(), Direction::backward));
  }

  Place print(const backward::ThroughWindow& through) {
    const Node& of = network_.nodes()[through.of];
    const MapShape& from = operand_shape(through.of).maps;
    if (const auto* const convolution = of.as<node::Convolution>()) {
      return call("convolution_backward", {reads("weights", weights_.at(through.of)), reads("g", operand(0))},
                  convolution_loops(convolution->window, from, of.shape.maps, Direction::backward));
    }
    const auto& pool = std::get<node::Pool>(of.op);
    std::vector<Argument> arguments{reads("g", operand(0))};
    if (pool.maximum) arguments.push_back(reads("x", places_[operand_of(through.of)]));
    return call("pool_backward", std::move(arguments),
                pool_loops(pool.maximum, pool.window, from, of.shape.maps, Direction::backward));
  }

  Place print(const backward::ThroughNormalize& through) {
    return call("normalize_backward", {reads("g", operand(0)), reads("x", places_[operand_of(through.of)])},
                normalize_loops(size(), Direction::backward));
  }

  Place print(const backward::TimesSlope& times) {
    const auto* const activate = network_.nodes()[times.of].as<node::Activate>();
    // The other node with a slope is dropout, which plays no part in prediction.
    if (activate == nullptr) return operand(0);
    const Traced slope = traced_function(activate->function, Wanted::slope, "x[i]");
    std::vector<Argument> arguments{reads("g", operand(0))};
    if (!slope.statements.empty()) arguments.push_back(reads("x", places_[operand_of(times.of)]));
    return each_element(std::string(activate->function.formula()) + "_backward", std::move(arguments),
                        {slope.statements, "g[i] * " + slope.result});
  }

  Place print(const backward::PadWithZeros& pad) {
    Place result = each_element("clear", {}, {"", "0.0f"});
    statements_ += copy_floats(source_, operand(0), result + pad.before, sizes_[node_->operands[0]]);
    return result;
  }

  Source& source_;
  const Network& network_;
  std::span<const float> parameters_;
  Index used_;
  const NodeBase* node_ = nullptr;
  /// Of the values of both passes.
  std::vector<Place> places_;
  std::vector<Index> sizes_;
  std::map<NodeId, Place> weights_;
  std::map<NodeId, Place> biases_;
  std::string statements_;
};

}  // namespace

Passes print_passes(Source& source, const Network& network, std::span<const float> parameters,
                    Index reserved) {
  PassPrinter printer(source, network, parameters, reserved);
  printer.print_nodes(network.nodes());
  Pass forward = printer.finish(Network::kInput, network.output());
  const BackwardPass backward = reverse(network, GradientBy::inputs);
  printer.print_nodes(backward.nodes);
  return {std::move(forward), printer.finish(backward.gradients.back(), backward.gradients.front())};
}

std::string copy_floats(Source& source, const Place& from, const Place& to, Index count) {
  return source.call("copy", {reads("x", from), writes("y", to)},
                     filled("for (int i = 0; i < $count; ++i) y[i] = x[i];", {{"count", count}}));
}

}  // namespace sprintnn::c
