#pragma once

#include <memory>

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/least_squares.hpp"

namespace sprintnn::cuda {

std::unique_ptr<LeastSquares> make_least_squares(FitSpec spec, const Gpu& gpu);

}  // namespace sprintnn::cuda
