#pragma once

#include <memory>

#include "backend/cuda/paths/resident/layout.hpp"

namespace sprintnn::cuda::resident {

/// The kernel waits for whole phases, through two counters. That implies every wait of the plan.
std::unique_ptr<Program> make_program(const Layout& layout, const Workspace& workspace, Plan plan,
                                      const Source& source);

}  // namespace sprintnn::cuda::resident
