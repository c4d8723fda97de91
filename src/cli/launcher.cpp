#include "cli/launcher.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <thread>
#include <utility>

#include "cli/terminal.hpp"
#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/ranks.hpp"
#include "core/text.hpp"

namespace sprintnn::cli {
namespace {

struct Launch {
  int rank = 0;
  int size = 1;
};

/// As Open MPI, MPICH and srun announce it. A batch script alone, though it has SLURM_NTASKS, is one process,
/// and so is each task of an srun that offers no MPI.
Launch launch_from_environment() {
  for (const auto& [rank, size] : {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"}}) {
    const std::optional<double> own = parse_number(environment(rank));
    const std::optional<double> count = parse_number(environment(size));
    if (own && count) return {static_cast<int>(*own), static_cast<int>(*count)};
  }
  return {};
}

/// Zero if the system does not tell.
int allowed_cpus(pid_t process) {
  cpu_set_t set;
  return sched_getaffinity(process, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 0;
}

}  // namespace

std::string describe_launch() {
  if (joined_ranks() == nullptr) {
    return parse_number(environment("SLURM_STEP_NUM_TASKS")) > 1
               ? "This Slurm task trains alone, since srun offers it no MPI; to share one job among the "
                 "tasks, add --mpi=pmix"
               : "";
  }
  constexpr int kThreadsOfOneCore = 2;
  const int own = allowed_cpus(0);
  const int launchers = allowed_cpus(getppid());
  if (own > kThreadsOfOneCore || own >= launchers) return "";
  return fmt::format(
      "The launcher has bound each rank to {} of its {} CPUs; to use more, add --bind-to none to mpirun, or "
      "--cpus-per-task to srun",
      own, launchers);
}

void join_ranks() {
  const Launch launch = launch_from_environment();
  // A lone rank that joins takes the path of several, which shows what that path costs and that NCCL works.
  if (launch.size < 2 && environment("SPRINTNN_LONE_RANK").empty()) return;
  // Open MPI's own plug-ins expect its symbols to be global.
  void* const module = dlopen("libsprintnn_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  void* const make = module != nullptr ? dlsym(module, kMakeRanksSymbol) : nullptr;
  if (make == nullptr) {
    fail<Error>(
        "this is one of {} ranks, but MPI is missing ({}); install Open MPI (libopenmpi-dev) and build "
        "sprintnn again, or run one process; for independent Slurm tasks, use srun --mpi=none",
        launch.size, dlerror());
  }
  joined_ranks() = reinterpret_cast<Ranks* (*)()>(make)();
  if (joined_ranks() == nullptr)
    fail<Error>("this MPI does not allow threads; use one that does, such as Open MPI");
  if (joined_ranks()->size != launch.size) {
    fail<Error>(
        "the launcher started {} ranks, but MPI sees {}; use the mpirun of the MPI that sprintnn was built "
        "with, or srun --mpi=pmix",
        launch.size, joined_ranks()->size);
  }
}

void leave_ranks() { delete std::exchange(joined_ranks(), nullptr); }

int fail_job(std::string_view message, int status) {
  // Most errors strike every rank. The others give the first time to report it and end the job.
  const Launch launch = launch_from_environment();
  if (launch.rank > 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(3000 + 200 * std::min(launch.rank, 20)));
  const std::string place = launch.rank > 0 ? fmt::format("rank {}: ", launch.rank) : "";
  print_err("sprintnn: {}{}\n", place, message);
  if (joined_ranks() != nullptr) joined_ranks()->abort(status);
  return status;
}

}  // namespace sprintnn::cli
