#pragma once

#include <memory>

#include "backend/cuda/paths/program.hpp"

namespace sprintnn::cuda::library {

/// Runs the plan of a dense chain one kernel after another, with its products in cuBLASLt.
std::unique_ptr<Program> make_program(const Workspace& workspace, Plan plan, const Source& source);

}  // namespace sprintnn::cuda::library
