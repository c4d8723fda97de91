#pragma once

#include <memory>

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cuda::ensemble {

/// Trains the spec's `members` in one launch. `lay_out` must accept them.
std::unique_ptr<Engine> make_engine(EngineSpec spec, const Gpu& gpu);

/// The kernel that would train them.
Source training_source(const EngineSpec& spec, const GpuProperties& gpu);

}  // namespace sprintnn::cuda::ensemble
