#pragma once

#include <memory>

#include "backend/engine.hpp"

namespace sprintnn::cuda {

/// `by_size` is what users get. The others let tests and benchmarks reach one path with any shape that fits
/// it.
enum class Path { by_size, resident, layered };

std::unique_ptr<Engine> make_cuda_engine(EngineSpec spec, int ordinal, Path path = Path::by_size);

}  // namespace sprintnn::cuda
