#include "backend/cuda/paths/library/source.hpp"

#include <algorithm>
#include <set>

#include "backend/cuda/paths/path.hpp"
#include "backend/cuda/paths/source_text.hpp"
#include "backend/cuda/paths/tensor_forms.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda::library {

bool finishes_in_product(const Plan& plan, const op::Dense& dense) {
  return (dense.activation == Activation::identity || dense.activation == Activation::relu) &&
         dense.dropout == 0 && (dense.slope == kNoTensor || plan.is_recomputed(dense.slope));
}

Routines::Routines(const Plan& plan, Precision precision) {
  for (const TensorForms& forms : forms_of_tensors(plan)) is_operand.push_back(forms.rows || forms.columns);
  const char* operand = precision == Precision::bf16 ? "Bfloat16" : "float";
  const auto* last = std::get_if<op::Update>(&plan.graph.kernels.back().operation);
  const std::string optimizer = formula_type(last != nullptr ? last->optimizer : Optimizer::sgd);
  for (const Kernel& kernel : plan.graph.kernels) {
    const Overloaded routine{
        [&](const op::GatherInputs&) { return fmt::format("gather<{}>", operand); },
        // A loss gathers its own targets.
        [&](const op::GatherTargets& o) {
          return is_operand[o.targets] ? fmt::format("gather_delta<{}>", operand) : std::string();
        },
        [&](const op::Dense& o) {
          const char* output = is_operand[o.output] ? operand : "float";
          const bool finished = finishes_in_product(plan, o);
          // cuBLASLt takes the biases in the type of its result.
          updates.push_back(
              fmt::format("update<{}, {}, {}>", optimizer, operand, finished ? output : "float"));
          return finished ? std::string()
                          : fmt::format("library::activate<{}, {}>", formula_type(o.activation), output);
        },
        [&](const op::LossGradient& o) {
          return fmt::format("loss_gradient<{}, {}>", formula_type(o.loss), operand);
        },
        [&](const op::DenseBackward& o) {
          if (o.slope == kNoTensor) return std::string();
          return fmt::format("apply_slope<{}, {}>", operand, plan.is_recomputed(o.slope) ? operand : "float");
        },
        [&](const op::Update& o) { return updates[o.layer]; },
        [](const op::StoreOutputs&) { return std::string("store"); },
        [&](const auto&) -> std::string { fail_unknown_kernel(kernel, PathKind::library); }};
    names.push_back(std::visit(routine, kernel.operation));
  }
  mark_biases = fmt::format("mark_biases<{}>", operand);
}

Source Routines::source() const {
  std::set<std::string> distinct(names.begin(), names.end());
  distinct.insert(updates.begin(), updates.end());
  distinct.insert(mark_biases);
  distinct.erase("");
  SourceText text("library");
  text.line("using namespace library;");
  return {std::move(text.text), {distinct.begin(), distinct.end()}};
}

}  // namespace sprintnn::cuda::library
