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
  fail<OptionError>("Levenberg-Marquardt and derivatives in the loss do not take {}", what);
}

class TangentWriter {
 public:
  TangentWriter(const Network& network, bool for_autograd, TangentGraph& graph)
      : network_(network), for_autograd_(for_autograd), graph_(graph) {}

  void run() {
    if (!network_.embeddings().empty()) refuse_layer("embeddings of categories; drop those columns");
    graph_.steps.push_back({tangent::Constant{}, {}, network_.inputs(), for_autograd_});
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
    return add(tangent::Constant{place_of(0)}, {});
  }
  int write(const node::Dense& /*kind*/, Operands operands) {
    const tangent::Dense dense{place_of(0), place_of(1)};
    const int step = add(dense, operands);
    graph_.steps[step].learns |= std::max(dense.weights.learned, dense.biases.learned) >= 0;
    return step;
  }
  int write(const node::Activate& kind, Operands operands) {
    if (needs_second_derivative(operands) && expr::has_a_kink(kind.function))
      refuse_kink(kind.function.text());
    return pointwise(expr::formula_of(kind.function, operand(0)), operands);
  }
  int write(const node::Combine& kind, Operands operands) {
    if (needs_second_derivative(operands) && expr::has_a_kink(kind.function))
      refuse_kink(name_of(kind.function));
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
  int write(const node::Dropout& /*kind*/, Operands operands) {
    if (!for_autograd_) refuse_layer("dropout; remove it");
    return add(tangent::Columns{}, operands);
  }

  int write(const node::Periodic& kind, Operands operands) {
    tangent::Repeat repeat;
    tangent::Literal waves;
    for (int output = 0; output < kind.columns.outputs(); ++output) {
      repeat.sources.push_back(kind.columns.source(output));
      waves.values.push_back(kind.columns.is_wave(output) ? 1 : 0);
    }
    tangent::Place phases = place_of(0);
    ++phases.offset;
    if (phases.learned >= 0) ++phases.learned;
    const auto constant = [&](tangent::Place place, int stride) {
      return add_flat(tangent::Constant{place, stride}, {}, place.learned >= 0);
    };
    // The steps are numbered in the order of a braced list.
    return pointwise(
        expr::periodic_formula(operand(0), operand(1), operand(2), operand(3), operand(4)),
        {add_flat(waves, {}, false), add(repeat, operands), constant(place_of(0), kPeriodicWeights),
         constant(phases, kPeriodicWeights), constant(place_of(1), 1)});
  }

  /// As `GridCell` has it. The entries are constant within a cell, so only their blend has derivatives.
  int write(const node::HashGrid& kind, Operands operands) {
    const GridShape& grid = kind.grid;
    if (!grid.smooth && has_higher_streams()) {
      fail<OptionError>(
          "a hash grid that blends linearly has no second derivative, which this loss needs; add "
          "blend=smoothstep");
    }
    tangent::Literal scales;
    for (const GridLevel& level : grid.levels)
      scales.values.insert(scales.values.end(), grid.features, level.scale);
    const auto position = [&](const Expr& x) {
      return operand(0) * select(x < 0, 0, select(x > 1, 1, x)) + 0.5;
    };
    std::vector<int> steps{add_flat(scales, {}, false)};
    std::vector<int> lower;
    std::vector<Expr> shares;
    for (int axis = 0; axis < grid.axes; ++axis) {
      const int x = add(tangent::Repeat{std::vector(grid.outputs(), axis)}, operands);
      const Expr below = floor(position(operand(1)));
      lower.push_back(
          add_flat(tangent::Pointwise{expr::Program({&below, 1}), {}}, {steps.front(), x}, false));
      steps.insert(steps.end(), {x, lower.back()});
      const Expr up = position(operand(2 * axis + 1)) - operand(2 * axis + 2);
      shares.push_back(grid.smooth ? up * up * (3 - 2 * up) : up);
    }
    std::vector<Expr> blends;
    for (int corner = 0; corner < grid.corners(); ++corner) {
      blends.push_back(operand(static_cast<int>(steps.size())));
      steps.push_back(add_flat(tangent::Lookup{grid, place_of(0), corner}, lower, place_of(0).learned >= 0));
    }
    for (const Expr& share : shares) {
      for (std::size_t i = 0; i < blends.size() / 2; ++i)
        blends[i] = blends[2 * i] + share * (blends[2 * i + 1] - blends[2 * i]);
      blends.resize(blends.size() / 2);
    }
    return pointwise(blends.front(), steps);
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

  [[nodiscard]] bool has_higher_streams() const {
    return std::ranges::any_of(graph_.streams, [](const Derivative& stream) { return stream.size() > 1; });
  }

  /// A kink in a fixed function of the inputs is the user's own to place.
  [[nodiscard]] bool needs_second_derivative(Operands operands) const {
    return any_learns(operands) && has_higher_streams();
  }

  [[noreturn]] static void refuse_kink(std::string_view function) {
    fail<OptionError>("{} has no continuous second derivative, which this loss needs; use tanh, silu or sine",
                      function);
  }

  [[nodiscard]] tangent::Place place_of(int part) const {
    const std::vector<Parameter>& all = network_.parameters();
    const Parameter& own = all[node_->parameter + part];
    Index before = 0;
    for (const Parameter& other : std::span(all).first(node_->parameter + part))
      before += other.learns() ? other.count : 0;
    return {own.offset, own.learns() ? before : tangent::Place::kFrozen};
  }

  int add(decltype(tangent::Step::op) op, Operands operands) {
    graph_.steps.push_back(
        {std::move(op), operands, static_cast<int>(node_->shape.size), any_learns(operands)});
    return static_cast<int>(graph_.steps.size()) - 1;
  }

  int add_flat(decltype(tangent::Step::op) op, Operands operands, bool is_learned) {
    const int step = add(std::move(op), operands);
    graph_.steps[step].learns = is_learned;
    graph_.steps[step].is_flat = true;
    return step;
  }

  /// An operand's stream has the next higher stream for its derivative.
  [[nodiscard]] Expr by_input(const Expr& value, int input, Operands operands) const {
    return differentiate(value, [&](int variable) {
      if (graph_.steps[operands[variable / stream_count()]].is_flat) return Expr(0);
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
          by_input(results[graph_.stream_of({stream.begin(), stream.end() - 1})], stream.back(), operands));
    const int variables = static_cast<int>(operands.size()) * stream_count();
    Expr weighted = 0;
    for (int stream = 0; stream < stream_count(); ++stream)
      weighted = weighted + Expr::variable(variables + stream) * results[stream];
    std::vector<Expr> gradients;
    for (int i = 0; any_learns(operands) && i < variables; ++i)
      gradients.push_back(graph_.steps[operands[i / stream_count()]].learns ? partial_derivative(weighted, i)
                                                                            : 0);
    return add(tangent::Pointwise{expr::Program(results), expr::Program(gradients)}, operands);
  }

  const Network& network_;
  bool for_autograd_;
  TangentGraph& graph_;
  const Node* node_ = nullptr;
};

}  // namespace

TangentGraph::TangentGraph(const Network& network, const std::vector<Derivative>& wanted, bool for_autograd) {
  std::set<Derivative> all{Derivative()};
  for (const Derivative& derivative : wanted) add_with_lower_ones(derivative, all);
  streams.assign(all.begin(), all.end());
  TangentWriter(network, for_autograd, *this).run();
  for (const Parameter& parameter : network.parameters()) {
    if (parameter.learns()) learned.push_back({parameter.offset, parameter.count});
  }
}

int TangentGraph::stream_of(const Derivative& derivative) const {
  return static_cast<int>(std::ranges::lower_bound(streams, derivative) - streams.begin());
}

Index count_learned(const Network& network) {
  Index count = 0;
  for (const Parameter& parameter : network.parameters()) count += parameter.learns() ? parameter.count : 0;
  return count;
}

}  // namespace sprintnn
