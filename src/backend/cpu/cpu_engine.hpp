#pragma once

#include <memory>

#include "backend/engine.hpp"

namespace sprintnn::cpu {

/// Its results depend on the instruction set, but not on the schedule or the number of threads.
std::unique_ptr<Engine> make_cpu_engine(EngineSpec spec);

}  // namespace sprintnn::cpu
