#include "backend/cuda/layered_source.hpp"

#include <fmt/core.h>

#include <set>

#include "core/overloaded.hpp"
#include "graph/names.hpp"

namespace sprintnn::cuda {

LayeredSource::LayeredSource(const KernelGraph& graph, Precision precision)
    : is_operand(graph.tensors.size()) {
  for (const Kernel& kernel : graph.kernels) {
    std::visit(Overloaded{[&](const op::Dense& o) { is_operand[o.input] = true; },
                          [&](const op::Update& o) { is_operand[o.delta] = true; }, [](const auto&) {}},
               kernel.operation);
  }

  const char* operand = precision == Precision::bf16 ? "Bfloat16" : "float";
  const auto formula = [](auto option) { return "formula::" + formula_name(name_of(option)); };
  const Overloaded routine{
      [&](const op::GatherInputs&) { return fmt::format("gather_inputs<{}>", operand); },
      [&](const op::GatherTargets&) { return std::string("gather_targets"); },
      [&](const op::Dense& o) {
        return fmt::format("activate<{}, {}>", formula(o.activation),
                           is_operand[o.output] ? operand : "float");
      },
      [&](const op::LossGradient& o) {
        return fmt::format("loss_gradient<{}, {}>", formula(o.loss), operand);
      },
      [&](const op::DenseBackward&) { return fmt::format("apply_slope<{}>", operand); },
      [&](const op::Update& o) { return fmt::format("update<{}, {}>", formula(o.optimizer), operand); },
      [&](const op::StoreOutputs&) { return std::string("store_outputs"); }};
  for (const Kernel& kernel : graph.kernels) routines.push_back(std::visit(routine, kernel.operation));
  mark_biases = fmt::format("mark_biases<{}>", operand);
  copy_weights = fmt::format("copy_weights<{}>", operand);
}

Source LayeredSource::source() const {
  std::set<std::string> distinct(routines.begin(), routines.end());
  distinct.insert({mark_biases, copy_weights});
  return {"#include \"backend/cuda/kernels/layered.cuh\"\nusing namespace sprintnn::cuda;\n",
          {distinct.begin(), distinct.end()}};
}

}  // namespace sprintnn::cuda
