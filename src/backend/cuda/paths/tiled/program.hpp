#pragma once

#include <memory>

#include "backend/cuda/paths/program.hpp"
#include "backend/cuda/paths/tiled/source.hpp"

namespace sprintnn::cuda::tiled {

/// Runs a sequential, graph or tiles plan of any shape, or one with fused chains on maps.
std::unique_ptr<Program> make_program(const Chains& chains, const Workspace& workspace, Plan plan,
                                      const Source& source);

}  // namespace sprintnn::cuda::tiled
