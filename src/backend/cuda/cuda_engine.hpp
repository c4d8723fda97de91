#pragma once

#include <memory>
#include <optional>

#include "backend/cuda/path_choice.hpp"

namespace sprintnn::cuda {

/// A spec with `members` takes the ensemble path. Any other takes the best offer for each of its steps,
/// unless a test has `required` a path for them all.
std::unique_ptr<Engine> make_cuda_engine(EngineSpec spec, int ordinal, std::optional<PathKind> required = {});

/// Whether such an engine could start without compiling. It starts no GPU, and so errs if clusters leave an
/// unusual number of multiprocessors idle.
bool is_compiled(const EngineSpec& spec, const GpuProperties& gpu);

}  // namespace sprintnn::cuda
