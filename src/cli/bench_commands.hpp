// The commands under `bench`.
#pragma once

#include "cli/common.hpp"

namespace sprintnn::cli {

Command bench_networks_command();
Command bench_schedules_command();
Command bench_scaling_command();
Command bench_matrices_command();

}  // namespace sprintnn::cli
