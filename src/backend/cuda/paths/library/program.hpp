#pragma once

#include <memory>

#include "backend/cuda/paths/program.hpp"

namespace sprintnn::cuda::library {

/// Runs a plan from `plan_for` one kernel after another, with its products in cuBLASLt.
std::unique_ptr<Program> make_program(const Workspace& workspace, Plan plan);

}  // namespace sprintnn::cuda::library
