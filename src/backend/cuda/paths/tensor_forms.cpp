#include "backend/cuda/paths/tensor_forms.hpp"

#include "core/overloaded.hpp"

namespace sprintnn::cuda {

std::vector<TensorForms> forms_of_tensors(const Plan& plan) {
  std::vector<TensorForms> forms(plan.graph.tensors.size());
  const auto across = [&](TensorId id) {
    forms[id].across = forms[id].across || plan.graph.tensors[id].columns > kTile;
  };
  const auto gradient = [&](TensorId input, TensorId delta) {
    forms[input].columns = forms[delta].columns = true;
  };
  for (const Kernel& kernel : plan.graph.kernels) {
    const auto elementwise = [&] {
      for (const Access& read : kernel.reads)
        forms[read.tensor].fragments = !plan.graph.tensors[read.tensor].persistent;
    };
    std::visit(Overloaded{[&](const op::Dense& o) { forms[o.input].rows = true; },
                          [&](const op::DenseBackward& o) {
                            forms[o.delta].rows = true;
                            if (o.slope != kNoTensor && !plan.is_recomputed(o.slope))
                              forms[o.slope].fragments = true;
                          },
                          [&](const op::Update& o) { gradient(o.input, o.delta); },
                          [&](const op::Gradient& o) { gradient(o.input, o.delta); },
                          [&](const op::LossGradient& o) {
                            elementwise();
                            if (o.loss == Loss::cross_entropy) across(o.outputs);
                          },
                          [&](const op::Normalize& o) {
                            elementwise();
                            across(o.input);
                          },
                          [&](const op::NormalizeBackward& o) {
                            elementwise();
                            across(o.delta);
                          },
                          [&](const auto&) { elementwise(); }},
               kernel.operation);
  }
  return forms;
}

}  // namespace sprintnn::cuda
