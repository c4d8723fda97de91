#include "cli/bench_commands.hpp"

namespace sprintnn::cli {

Command bench_command() {
  return {.name = "bench",
          .summary = "Measure speed on this machine",
          .subcommands = {bench_networks_command(), bench_schedules_command(), bench_scaling_command(),
                          bench_matrices_command()}};
}

}  // namespace sprintnn::cli
