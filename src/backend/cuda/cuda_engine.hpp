#pragma once

#include <memory>

#include "backend/cuda/path_choice.hpp"

namespace sprintnn::cuda {

std::unique_ptr<Engine> make_cuda_engine(EngineSpec spec, int ordinal, Path preferred = Path::by_cost);

}  // namespace sprintnn::cuda
