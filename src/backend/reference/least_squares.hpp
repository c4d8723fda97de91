#pragma once

#include <memory>

#include "backend/least_squares.hpp"

namespace sprintnn::reference {

std::unique_ptr<LeastSquares> make_least_squares(FitSpec spec);

}  // namespace sprintnn::reference
