#pragma once

#include <memory>

#include "backend/cuda/program.hpp"

namespace sprintnn::cuda::tiled {

/// Runs a sequential, graph or tiles plan of any shape, or one with fused chains on maps.
std::unique_ptr<Program> make_program(const Workspace& workspace, Plan plan);

}  // namespace sprintnn::cuda::tiled
