#pragma once

#include "backend/cuda/compiler.hpp"
#include "backend/cuda/resident/layout.hpp"

namespace sprintnn::cuda::resident {

constexpr const char* kKernelName = "resident_steps";

Source source_for(const Plan& plan, const Layout& layout);

}  // namespace sprintnn::cuda::resident
