#pragma once

#include <memory>

#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda::tiled {

/// Under the unfused schedules it takes every graph, but that of ranks only under `sequential`. Under `fused`
/// it takes small pictures whose layers can form chains.
std::unique_ptr<Path> make_path(Schedule schedule);

}  // namespace sprintnn::cuda::tiled
