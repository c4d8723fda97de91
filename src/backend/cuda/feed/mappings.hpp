// Settles how the rows of some data lie on the GPU. Pure host code.
#pragma once

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/engine.hpp"
#include "divergence/mapping.hpp"

namespace sprintnn::cuda {

/// `spare_bytes` bounds the records of all the rows.
divergence::Mapping map_rows(const EngineSpec& spec, const Samples& samples, const GpuProperties& gpu,
                             Index spare_bytes);

}  // namespace sprintnn::cuda
