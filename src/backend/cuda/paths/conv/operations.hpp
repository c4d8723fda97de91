// Which types of kernels/conv/ a plan's kernels on maps need. Pure host code.
#pragma once

#include <string>

#include "backend/cuda/paths/conv/covers.hpp"
#include "backend/cuda/paths/source_text.hpp"
#include "backend/cuda/runtime/compiler.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cuda::conv {

constexpr int kNoLayer = -1;

/// A kernel's tensors, as `Operands` names them.
struct Roles {
  TensorId first = kNoTensor;  ///< The input, or the delta that goes back.
  TensorId second =
      kNoTensor;  ///< A right operand, a max pool's input on the way back, or a gradient's delta.
  TensorId result = kNoTensor;
  TensorId slope = kNoTensor;  ///< Written on the way forward, and read on the way back.
  int layer = kNoLayer;
  float gate = 1;  ///< Of a recomputed slope; for an `op::Activate`, its dropout.
};

/// The kernel must be one that `is_on_maps`.
Roles roles_of(const Plan& plan, const Kernel& kernel);

/// Whether the kernel is one of the three products of a layer that `is_staged`.
[[nodiscard]] bool stages_operands(const Plan& plan, const Kernel& kernel);

/// Includes our header, and describes each layer that slides a window.
void describe_layers(SourceText& text, const Plan& plan, Precision precision);

/// `Spot` for this shape.
std::string maps_type(const MapShape& maps);

/// The device's type for a kernel that `is_on_maps`. For a gradient, it is the one that sums all of it.
std::string operation_type(const Plan& plan, const Kernel& kernel, const Load& load);

/// The tiled path's routine for the group, or nothing if it has to do with no picture.
std::string routine_type(const Plan& plan, const Group& group, Precision precision, const Target& target);

}  // namespace sprintnn::cuda::conv
