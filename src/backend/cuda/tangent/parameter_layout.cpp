#include "backend/cuda/tangent/parameter_layout.hpp"

#include <algorithm>

#include "backend/cuda/kernels/tangent/arguments.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda::tangents {

ParameterLayout::ParameterLayout(const TangentGraph& graph, const InputScaling& scaling, int unknown_count)
    : unknowns(unknown_count) {
  take(2 * graph.inputs());
  std::ranges::copy(scaling.scale, std::ranges::copy(scaling.shift, fixed.begin()).out);
  for (const tangent::Step& step : graph.steps) {
    const int first = places.emplace_back(static_cast<int>(fixed.size()));
    const auto hold = [&](const auto& numbers) {
      take(step.width);
      std::ranges::copy(numbers, fixed.begin() + first);
    };
    // The first step stands for the inputs.
    if (places.size() == 1) continue;
    std::visit(Overloaded{[&](const tangent::Literal& op) { hold(op.values); },
                          [&](const tangent::Repeat& op) { hold(op.sources); },
                          [&](const tangent::Constant& op) {
                            take(step.width);
                            for (int i = 0; i < step.width; ++i)
                              add_parameter(op.place, i * op.stride, first + i);
                          },
                          [&](const tangent::Dense& op) {
                            const int inputs = graph.steps[step.operands.front()].width;
                            take(step.width * pitch_for(inputs));
                            for (int i = 0; i < step.width * inputs; ++i)
                              add_parameter(op.weights, i,
                                            first + i / inputs * pitch_for(inputs) + i % inputs);
                            const int biases = take(step.width);
                            for (int i = 0; i < step.width; ++i) add_parameter(op.biases, i, biases + i);
                          },
                          [&](const tangent::Lookup& op) {
                            table_values = op.grid.values();
                            learned_table_values = op.table.learned >= 0 ? table_values : 0;
                          },
                          [](const auto&) {}},
               step.op);
  }
  first_unknown = take(unknowns);
  for (int i = 0; i < unknowns; ++i) learned.push_back({-1, first_unknown + i});
}

int ParameterLayout::take(int count) {
  const auto first = static_cast<int>(fixed.size());
  fixed.resize(first + round_up(count, kQuad));
  return first;
}

void ParameterLayout::add_parameter(const tangent::Place& first, int within, int place) {
  moves.push_back({static_cast<int>(first.offset + within), place});
  if (first.learned < 0) return;
  const std::size_t index = first.learned + within - learned_table_values;
  learned.resize(std::max(learned.size(), index + 1));
  learned[index] = moves.back();
}

}  // namespace sprintnn::cuda::tangents
