#include "backend/reference/tangent_row.hpp"

#include <algorithm>

#include "core/overloaded.hpp"

namespace sprintnn::reference {
namespace {

constexpr int kOne = -1;

std::vector<Streams> zeros_for(const TangentGraph& graph) {
  std::vector<Streams> all;
  all.reserve(graph.steps.size());
  for (const tangent::Step& step : graph.steps)
    all.emplace_back(graph.streams.size(), std::vector<double>(step.width));
  return all;
}

}  // namespace

template <class Visit>
void TangentRow::for_each_term(int step, Visit visit) const {
  const tangent::Step& own = graph_.steps[step];
  const int first = own.operands.empty() ? kOne : own.operands.front();
  for (int column = 0; column < own.width; ++column) {
    const auto term = [&](int operand, int from, double factor, Index learned = tangent::Place::kFrozen) {
      for (int stream = 0; stream < (operand == kOne ? 1 : std::ssize(graph_.streams)); ++stream)
        visit(stream, column, operand, from, factor, learned);
    };
    const auto parameter = [&](int operand, int from, const tangent::Place& place, Index within) {
      term(operand, from, parameters_[place.offset + within],
           place.learned < 0 ? place.learned : place.learned + within);
    };
    std::visit(Overloaded{[&](const tangent::Constant& op) {
                            parameter(kOne, 0, op.place, Index{column} * op.stride);
                          },
                          [&](const tangent::Literal& op) { term(kOne, 0, op.values[column]); },
                          [&](const tangent::Repeat& op) { term(first, op.sources[column], 1); },
                          [&](const tangent::Dense& op) {
                            const int inputs = graph_.steps[first].width;
                            for (int i = 0; i < inputs; ++i)
                              parameter(first, i, op.weights, Index{column} * inputs + i);
                            parameter(kOne, 0, op.biases, column);
                          },
                          [&](const tangent::Mean&) {
                            for (int i = 0; i < own.width; ++i) term(first, i, 1.0 / own.width);
                          },
                          [&](const tangent::Columns& op) {
                            int from = op.first + column;
                            auto operand = own.operands.begin();
                            while (from >= graph_.steps[*operand].width)
                              from -= graph_.steps[*operand++].width;
                            term(*operand, from, 1);
                          },
                          [&](const tangent::Lookup& op) {
                            std::array<double, kMostGridAxes> lower{};
                            std::ranges::transform(own.operands, lower.begin(),
                                                   [&](int axis) { return values_[axis][0][column]; });
                            parameter(kOne, 0, op.table, op.place(column, lower.data()));
                          },
                          [](const tangent::Pointwise&) {}},
               own.op);
  }
}

std::vector<double> TangentRow::variables_of(int step, int column) const {
  std::vector<double> variables;
  for (const int operand : graph_.steps[step].operands) {
    for (const std::vector<double>& stream : values_[operand]) variables.push_back(stream[column]);
  }
  return variables;
}

TangentRow::TangentRow(const TangentGraph& graph, std::span<const double> parameters,
                       const InputScaling& scaling, std::span<const double> row)
    : graph_(graph), parameters_(parameters), values_(zeros_for(graph)) {
  for (int input = 0; input < graph.inputs(); ++input) {
    for (std::size_t stream = 0; stream < graph.streams.size(); ++stream) {
      const Derivative& by = graph.streams[stream];
      const double own = by.empty()                         ? row[input] - scaling.shift[input]
                         : by == Derivative{graph.inputs()} ? row[graph.inputs() + input]
                         : by == Derivative{input}          ? 1
                                                            : 0;
      values_[0][stream][input] = own * scaling.scale[input];
    }
  }
  for (int step = 1; step < std::ssize(values_); ++step) {
    for_each_term(step, [&](int stream, int column, int operand, int from, double factor, Index /*learned*/) {
      values_[step][stream][column] += factor * (operand == kOne ? 1 : values_[operand][stream][from]);
    });
    const auto* pointwise = std::get_if<tangent::Pointwise>(&graph.steps[step].op);
    for (int column = 0; pointwise != nullptr && column < graph.steps[step].width; ++column) {
      for (int stream = 0; const double result : pointwise->forward.run(variables_of(step, column)))
        values_[step][stream++][column] = result;
    }
  }
}

std::vector<double> TangentRow::backward(const Streams& by_outputs, std::span<double> by_parameters) const {
  std::vector<Streams> gradients = zeros_for(graph_);
  gradients.back() = by_outputs;
  for (int step = static_cast<int>(values_.size()) - 1; step > 0; --step) {
    const tangent::Step& own = graph_.steps[step];
    for_each_term(step, [&](int stream, int column, int operand, int from, double factor, Index learned) {
      const double gradient = gradients[step][stream][column];
      if (operand != kOne) gradients[operand][stream][from] += factor * gradient;
      if (learned >= 0)
        by_parameters[learned] += gradient * (operand == kOne ? 1 : values_[operand][stream][from]);
    });
    const auto* pointwise = std::get_if<tangent::Pointwise>(&own.op);
    for (int column = 0; pointwise != nullptr && column < own.width; ++column) {
      std::vector<double> variables = variables_of(step, column);
      for (const std::vector<double>& stream : gradients[step]) variables.push_back(stream[column]);
      const std::vector<double> results = pointwise->backward.run(variables);
      for (std::size_t i = 0; i < results.size(); ++i)
        gradients[own.operands[i / graph_.streams.size()]][i % graph_.streams.size()][column] += results[i];
    }
  }
  return gradients[0][0];
}

}  // namespace sprintnn::reference
