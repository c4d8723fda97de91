#pragma once

#include <memory>

#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda::library {

/// Takes a chain of dense layers of any size.
std::unique_ptr<Path> make_path();

}  // namespace sprintnn::cuda::library
