#pragma once

#include "backend/cuda/compiler.hpp"
#include "backend/cuda/resident_layout.hpp"

namespace sprintnn::cuda {

/// The lines that instantiate kernels/resident.cuh for a plan, as the kernels "resident" and "pack".
Source resident_source(const Plan& plan, const ResidentLayout& layout);

}  // namespace sprintnn::cuda
