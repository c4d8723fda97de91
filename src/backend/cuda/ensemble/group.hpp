#pragma once

#include "backend/cuda/gpu.hpp"
#include "backend/engine_group.hpp"

namespace sprintnn::cuda::ensemble {

/// `lay_out` must accept the spec, from whose network the members may differ only in their dropout.
std::unique_ptr<EngineGroup> make_group(EngineSpec spec, std::span<const Network> members, const Gpu& gpu);

}  // namespace sprintnn::cuda::ensemble
