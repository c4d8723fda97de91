#pragma once

#include <memory>

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cuda::ensemble {

/// Trains the spec's `members` in one launch. `lay_out` must accept the spec.
std::unique_ptr<Engine> make_engine(EngineSpec spec, const Gpu& gpu);

}  // namespace sprintnn::cuda::ensemble
