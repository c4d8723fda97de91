#include "step/tangents.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "net/network.hpp"
#include "step/step_values.hpp"
#include "step/symbolic.hpp"

namespace sprintnn {
namespace {

using expr::Expr;

void add_with_lower_ones(const Derivative& derivative, std::set<Derivative>& streams) {
  if (!streams.insert(derivative).second) return;
  for (std::size_t i = 0; i < derivative.size(); ++i) {
    Derivative lower = derivative;
    lower.erase(lower.begin() + static_cast<Index>(i));
    add_with_lower_ones(lower, streams);
  }
}

[[noreturn]] void refuse_layer(std::string_view what) {
  fail<OptionError>("Levenberg-Marquardt and derivatives in the loss take dense layers, and not {}", what);
}

class TangentWriter {
 public:
  TangentWriter(const Network& network, TangentGraph& graph)
      : network_(network), graph_(graph), learned_(learned_parameters(network)) {}

  void run() {
    if (!network_.embeddings().empty()) refuse_layer("embeddings of categories; drop those columns");
    graph_.steps.push_back({tangent::Constant{}, {}, network_.inputs()});
    std::vector<int> step_of{0};
    for (const Node& node : std::span(network_.nodes()).subspan(1)) {
      node_ = &node;
      std::vector<int> operands;
      operands.reserve(node.operands.size());
      for (const NodeId operand : node.operands) operands.push_back(step_of[operand]);
      step_of.push_back(std::visit([&](const auto& kind) { return write(kind, operands); }, node.op));
    }
  }

 private:
  using Operands = const std::vector<int>&;

  int write(const node::Constant& /*kind*/, Operands /*operands*/) {
    return add(tangent::Constant{place_of(0).offset}, {});
  }
  int write(const node::Dense& /*kind*/, Operands operands) {
    const tangent::Dense dense{place_of(0), place_of(1)};
    const int step = add(dense, operands);
    graph_.steps[step].learns |= std::max(dense.weights.learned, dense.biases.learned) >= 0;
    return step;
  }
  int write(const node::Activate& kind, Operands operands) {
    if (expr::has_a_kink(kind.function)) require_first_order(kind.function.text(), operands);
    return pointwise(expr::formula_of(kind.function, operand(0)), operands);
  }
  int write(const node::Combine& kind, Operands operands) {
    if (expr::has_a_kink(kind.function)) require_first_order(name_of(kind.function), operands);
    return pointwise(expr::formula_of(kind.function, operand(0), operand(1)), operands);
  }
  int write(const node::Normalize& /*kind*/, Operands operands) {
    const int centred = pointwise(operand(0) - operand(1), {operands[0], add(tangent::Mean{}, operands)});
    const int variance = add(tangent::Mean{}, {pointwise(operand(0) * operand(0), {centred})});
    return pointwise(operand(0) / sqrt(operand(1) + kNormalizeEpsilon), {centred, variance});
  }
  int write(const node::Slice& kind, Operands operands) {
    return add(tangent::Columns{kind.first}, operands);
  }
  int write(const node::Concatenate& /*kind*/, Operands operands) {
    return add(tangent::Columns{}, operands);
  }
  int write(const node::Reshape& /*kind*/, Operands operands) { return add(tangent::Columns{}, operands); }
  static int write(const node::Input& /*kind*/, Operands /*operands*/) { return 0; }
  static int write(const node::Dropout& /*kind*/, Operands /*operands*/) {
    refuse_layer("dropout; remove it");
  }
  static int write(const node::Periodic& /*kind*/, Operands /*operands*/) {
    refuse_layer("learned waves; use fourier:N instead");
  }
  static int write(const node::HashGrid& /*kind*/, Operands /*operands*/) {
    refuse_layer("a hash grid; use fourier:N instead");
  }
  static int write(const node::Convolution& /*kind*/, Operands /*operands*/) {
    refuse_layer("convolutions; remove them");
  }
  static int write(const node::Pool& /*kind*/, Operands /*operands*/) { refuse_layer("pooling; remove it"); }

  [[nodiscard]] int stream_count() const { return static_cast<int>(graph_.streams.size()); }
  [[nodiscard]] Expr operand(int index) const { return Expr::variable(index * stream_count()); }

  [[nodiscard]] bool any_learns(Operands operands) const {
    return std::ranges::any_of(operands, [&](int step) { return graph_.steps[step].learns; });
  }

  /// A kink in a fixed function of the inputs is the user's own to place.
  void require_first_order(std::string_view function, Operands operands) const {
    const auto is_higher = [](const Derivative& stream) { return stream.size() > 1; };
    if (any_learns(operands) && std::ranges::any_of(graph_.streams, is_higher)) {
      fail<OptionError>(
          "{} has no continuous second derivative, which this loss needs; use tanh, silu or sine", function);
    }
  }

  [[nodiscard]] tangent::Place place_of(int part) const {
    const Index offset = network_.parameters()[node_->parameter + part].offset;
    const auto found = std::ranges::lower_bound(learned_, offset);
    return {offset,
            found != learned_.end() && *found == offset ? found - learned_.begin() : tangent::Place::kFrozen};
  }

  int add(decltype(tangent::Step::op) op, Operands operands) {
    graph_.steps.push_back(
        {std::move(op), operands, static_cast<int>(node_->shape.size), any_learns(operands)});
    return static_cast<int>(graph_.steps.size()) - 1;
  }

  /// An operand's stream has the next higher stream for its derivative.
  [[nodiscard]] Expr by_input(const Expr& value, int input) const {
    return differentiate(value, [&](int variable) {
      const int stream = variable % stream_count();
      Derivative higher = graph_.streams[stream];
      higher.insert(std::ranges::upper_bound(higher, input), input);
      return Expr::variable(variable - stream + graph_.stream_of(higher));
    });
  }

  int pointwise(const Expr& formula, Operands operands) {
    std::vector<Expr> results{formula};
    // The streams are sorted, so each comes after the one that lacks its last input.
    for (const Derivative& stream : std::span(graph_.streams).subspan(1))
      results.push_back(
          by_input(results[graph_.stream_of({stream.begin(), stream.end() - 1})], stream.back()));
    const int variables = static_cast<int>(operands.size()) * stream_count();
    Expr weighted = 0;
    for (int stream = 0; stream < stream_count(); ++stream)
      weighted = weighted + Expr::variable(variables + stream) * results[stream];
    std::vector<Expr> gradients;
    for (int i = 0; any_learns(operands) && i < variables; ++i)
      gradients.push_back(partial_derivative(weighted, i));
    return add(tangent::Pointwise{expr::Program(results), expr::Program(gradients)}, operands);
  }

  const Network& network_;
  TangentGraph& graph_;
  std::vector<Index> learned_;
  const Node* node_ = nullptr;
};

}  // namespace

TangentGraph::TangentGraph(const Network& network, const std::vector<Derivative>& wanted) {
  std::set<Derivative> all{Derivative()};
  for (const Derivative& derivative : wanted) add_with_lower_ones(derivative, all);
  streams.assign(all.begin(), all.end());
  TangentWriter(network, *this).run();
}

int TangentGraph::stream_of(const Derivative& derivative) const {
  return static_cast<int>(std::ranges::lower_bound(streams, derivative) - streams.begin());
}

std::vector<Index> learned_parameters(const Network& network) {
  std::vector<Index> places;
  for (const Parameter& parameter : network.parameters()) {
    for (Index i = 0; parameter.update.rate_factor > 0 && i < parameter.count; ++i)
      places.push_back(parameter.offset + i);
  }
  return places;
}

}  // namespace sprintnn
