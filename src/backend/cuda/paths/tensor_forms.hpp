#pragma once

#include <vector>

#include "plan/plan.hpp"

namespace sprintnn::cuda {

/// How the kernels read a tensor, which decides the forms that its writer must leave.
struct TensorForms {
  bool rows = false;       ///< As an operand, summing over its columns.
  bool columns = false;    ///< As an operand, summing over the batch.
  bool fragments = false;  ///< In float32.
  bool across = false;     ///< A reader of the fragments looks along the whole row.
};

/// Each tensor's forms, if every slope is stored.
std::vector<TensorForms> forms_of_tensors(const KernelGraph& graph);

/// The same for a plan, which reads a recomputed slope's source, as an operand, in its place.
std::vector<TensorForms> forms_of_tensors(const Plan& plan);

}  // namespace sprintnn::cuda
