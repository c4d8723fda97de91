// The limits that a container puts on the process, under both versions of control groups.
#pragma once

#include <filesystem>
#include <optional>

namespace sprintnn {

/// The tightest of the process's groups and their parents, in whole cores. `root` is "/" outside tests.
std::optional<int> cgroup_core_quota(const std::filesystem::path& root);

/// The same for memory, in bytes.
std::optional<long long> cgroup_memory_limit(const std::filesystem::path& root);

}  // namespace sprintnn
