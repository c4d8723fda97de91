#include "core/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "core/environment.hpp"

namespace sprintnn {
namespace {

namespace fs = std::filesystem;

/// Both cgroup versions; "max" and -1 mean that there is no quota.
std::optional<int> quota_of(const fs::path& group) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::max(1LL, quota / period));
}

}  // namespace

std::optional<int> cgroup_core_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const fs::path own = fs::path(line.substr(line.rfind(':') + 1)).relative_path();
    for (const char* mount : {"sys/fs/cgroup", "sys/fs/cgroup/cpu"}) {
      for (fs::path group = own;; group = group.parent_path()) {
        if (const auto quota = quota_of(root / mount / group)) {
          tightest = std::min(*quota, tightest.value_or(*quota));
        }
        if (group.empty()) break;
      }
    }
  }
  return tightest;
}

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
