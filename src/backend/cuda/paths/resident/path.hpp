#pragma once

#include <memory>

#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda::resident {

/// Takes any graph of dense layers and operations on rows, if a tile of rows fits in shared memory.
std::unique_ptr<Path> make_path();

}  // namespace sprintnn::cuda::resident
