#pragma once

#include <memory>

#include "backend/least_squares.hpp"

namespace sprintnn::cpu {

std::unique_ptr<LeastSquares> make_least_squares(FitSpec spec, int threads);

}  // namespace sprintnn::cpu
