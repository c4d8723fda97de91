#pragma once

#include <memory>

#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda::streaming {

/// Takes a narrow chain of dense layers on Hopper. In training, the batch must exceed one block's rows.
std::unique_ptr<Path> make_path();

}  // namespace sprintnn::cuda::streaming
