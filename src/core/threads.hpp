#pragma once

#include <filesystem>
#include <optional>

namespace sprintnn {

/// The cores that this process can keep busy: its affinity, capped by its container's quota.
int usable_cores();

/// `requested` if it is positive, else `OMP_NUM_THREADS`, else `usable_cores()`.
int thread_count(int requested);

/// The tightest CPU quota, in whole cores, on the control groups of the process. `root` is "/" outside tests.
std::optional<int> cgroup_core_quota(const std::filesystem::path& root);

}  // namespace sprintnn
