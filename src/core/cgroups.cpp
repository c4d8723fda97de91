#include "core/cgroups.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace sprintnn {
namespace {

namespace fs = std::filesystem;

using Limit = std::optional<long long>;

/// "max" and -1 mean that there is no quota.
Limit quota_of(const fs::path& group) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::max(1LL, quota / period);
}

Limit memory_limit_of(const fs::path& group) {
  long long bytes = 0;
  if (!(std::ifstream(group / "memory.max") >> bytes))
    std::ifstream(group / "memory.limit_in_bytes") >> bytes;
  return bytes > 0 ? Limit(bytes) : std::nullopt;
}

Limit tightest_limit(const fs::path& root, const char* controller, Limit (*limit_of)(const fs::path&)) {
  Limit tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const fs::path own = fs::path(line.substr(line.rfind(':') + 1)).relative_path();
    for (const char* folder : {"", controller}) {
      for (fs::path group = own;; group = group.parent_path()) {
        if (const Limit limit = limit_of(root / "sys/fs/cgroup" / folder / group))
          tightest = std::min(*limit, tightest.value_or(*limit));
        if (group.empty()) break;
      }
    }
  }
  return tightest;
}

}  // namespace

std::optional<int> cgroup_core_quota(const fs::path& root) { return tightest_limit(root, "cpu", quota_of); }

Limit cgroup_memory_limit(const fs::path& root) { return tightest_limit(root, "memory", memory_limit_of); }

}  // namespace sprintnn
