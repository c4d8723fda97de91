#include "pde/solution.hpp"

#include <fmt/ranges.h>

#include <numbers>

#include "core/text.hpp"
#include "data/numeric_schema.hpp"
#include "net/expression_nodes.hpp"
#include "net/network_spec.hpp"

namespace sprintnn::pde {
namespace {

using expr::Expr;

void join_columns(Network& network, std::span<const NodeId> columns) {
  NodeId joined = columns.front();
  for (const NodeId column : columns.subspan(1)) joined = network.add(node::Concatenate{}, {joined, column});
}

/// A periodic input goes in as the cosine and the sine of its angle.
Network encoded_inputs(const System& system) {
  Network network(system.inputs());
  if (system.problem.periodic.empty()) return network;
  std::vector<NodeId> columns;
  for (int input = 0; input < system.inputs(); ++input) {
    const NodeId scaled = network.add(node::Slice{input, 1}, {Network::kInput});
    const Expr angle = std::numbers::pi * Expr::variable(0);
    const bool is_periodic =
        std::ranges::count(system.problem.periodic, system.problem.inputs[input].name) > 0;
    for (const Expr& column :
         is_periodic ? std::vector{cos(angle), sin(angle)} : std::vector{Expr::variable(0)})
      columns.push_back(add_expression(network, column, [&](int /*variable*/) { return scaled; }));
  }
  join_columns(network, columns);
  return network;
}

void append_forms(Network& network, const System& system, const InputMap& map) {
  const NodeId outputs = network.output();
  std::vector<NodeId> columns;
  for (int output = 0; output < system.outputs(); ++output) {
    const Expr own = Expr::variable(system.inputs());
    // The network sees the inputs scaled, and a form is written in their own units.
    const Expr form = substitute(system.forms[output].value_or(own), [&](int i) {
      return i == system.inputs() ? own : Expr::variable(i) / map.scale[i] + map.shift[i];
    });
    try {
      columns.push_back(add_expression(network, form, [&](int i) {
        return i == system.inputs() ? network.add(node::Slice{output, 1}, {outputs})
                                    : network.add(node::Slice{i, 1}, {Network::kInput});
      }));
    } catch (const OptionError& error) {
      system.refuse("the form of " + in_quotes(system.problem.outputs[output]), error.what());
    }
  }
  join_columns(network, columns);
}

}  // namespace

std::string hidden_layers(const PdeProblem& problem) {
  if (!problem.network.empty()) return problem.network;
  const std::size_t width =
      std::min<std::size_t>(8 + 4 * (problem.inputs.size() + problem.outputs.size()), 40);
  return fmt::format(
      "{}",
      fmt::join(std::vector(problem.inputs.size() == 1 ? 3 : 4, fmt::format("dense:{},tanh", width)), ","));
}

FittedModel first_solution(const System& system, const Magnitudes& magnitudes, std::uint64_t seed) {
  const PdeProblem& problem = system.problem;
  FittedModel model;
  std::vector<std::string> inputs;
  for (const auto& [name, low, high] : problem.inputs) {
    model.input_map.shift.push_back(static_cast<float>((low + high) / 2));
    model.input_map.scale.push_back(static_cast<float>(2 / (high - low)));
    inputs.push_back(name);
  }
  model.schema = numeric_schema(inputs, problem.outputs);
  model.targets.names = problem.outputs;
  model.targets.spreads.resize(problem.outputs.size());
  for (int output = 0; output < system.outputs(); ++output) {
    model.targets.scale(output, system.forms[output] ? Spread{0, 1} : magnitudes.outputs[output]);
  }
  Network network = build_network(hidden_layers(problem), encoded_inputs(system), system.outputs());
  if (!problem.form.empty()) append_forms(network, system, model.input_map);
  model.members.push_back({network, initial_parameters(network, seed)});
  return model;
}

}  // namespace sprintnn::pde
