#pragma once

#include "backend/cuda/paths/resident/layout.hpp"
#include "backend/cuda/runtime/compiler.hpp"

namespace sprintnn::cuda::resident {

constexpr const char* kKernelName = "resident_steps";

Source source_for(const Plan& plan, const Layout& layout);

}  // namespace sprintnn::cuda::resident
