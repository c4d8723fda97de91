#include "core/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>

#include "core/cgroups.hpp"
#include "core/environment.hpp"

namespace sprintnn {

int usable_cores() {
  static const std::optional<int> quota = cgroup_core_quota("/");
  const int allowed = omp_get_num_procs();
  return std::min(allowed, quota.value_or(allowed));
}

int thread_count(int requested) {
  // A forked child would wait for ever on OpenMP's idle threads, which it does not inherit, so end them
  // first.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  if (requested > 0) return requested;
  return environment("OMP_NUM_THREADS").empty() ? usable_cores() : omp_get_max_threads();
}

}  // namespace sprintnn
