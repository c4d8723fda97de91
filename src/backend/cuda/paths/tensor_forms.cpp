#include "backend/cuda/paths/tensor_forms.hpp"

#include "core/overloaded.hpp"

namespace sprintnn::cuda {

std::vector<TensorForms> forms_of_tensors(const KernelGraph& graph) {
  std::vector<TensorForms> forms(graph.tensors.size());
  const auto across = [&](TensorId id) {
    forms[id].across = forms[id].across || graph.tensors[id].columns > kTile;
  };
  const auto gradient = [&](TensorId input, TensorId delta) {
    forms[input].columns = forms[delta].columns = true;
  };
  for (const Kernel& kernel : graph.kernels) {
    const auto elementwise = [&] {
      for (const Access& read : kernel.reads)
        forms[read.tensor].fragments = !graph.tensors[read.tensor].persistent;
    };
    std::visit(Overloaded{[&](const op::Dense& o) { forms[o.input].rows = true; },
                          [&](const op::DenseBackward& o) {
                            forms[o.delta].rows = true;
                            if (o.slope != kNoTensor) forms[o.slope].fragments = true;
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
                          [&](const op::CopyColumns&) {
                            elementwise();
                            // Even a lone tile may go to another warp's part of the result.
                            for (const Access& read : kernel.reads) forms[read.tensor].across = true;
                          },
                          [&](const auto&) { elementwise(); }},
               kernel.operation);
  }
  return forms;
}

std::vector<TensorForms> forms_of_tensors(const Plan& plan) {
  std::vector<TensorForms> forms = forms_of_tensors(plan.graph);
  for (TensorId id = 0; id < std::ssize(forms); ++id) {
    if (!plan.is_recomputed(id)) continue;
    forms[id] = {};
    forms[plan.read_in_place_of(id)].rows = true;
  }
  return forms;
}

}  // namespace sprintnn::cuda
