// The limits of cores and memory that a container sets.
#include "core/cgroups.hpp"
#include "core/memory.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

TEST(CoreQuota, IsTheTightestOfTheGroupAndItsParents) {
  TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/pods/ours\n");
  root.write("sys/fs/cgroup/pods/ours/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_core_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "450000 100000\n");
  EXPECT_EQ(cgroup_core_quota(root.path()), 4);
  root.write("sys/fs/cgroup/pods/cpu.max", "50000 100000\n");
  EXPECT_EQ(cgroup_core_quota(root.path()), 1);
}

TEST(CoreQuota, ReadsVersionOne) {
  TemporaryFolder root;
  root.write("proc/self/cgroup", "4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_core_quota(root.path()), 2);
}

TEST(Memory, AContainersLimitIsReadInBothVersions) {
  TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/ours\n");
  root.write("sys/fs/cgroup/ours/memory.max", "max\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/memory.max", "8000000000\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()), 8000000000);
  root.write("sys/fs/cgroup/memory/ours/memory.limit_in_bytes", "5000000000\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()), 5000000000);
}

TEST(Memory, MoreThanIsFreeIsRefusedWithItsSize) {
  EXPECT_NO_THROW(require_memory(std::size_t{64} << 20U));
  EXPECT_THAT([] { require_memory(std::size_t{500} << 40U); },
              fails_with<std::bad_alloc>("500.0 TiB more is needed, and "));
}

}  // namespace
}  // namespace sprintnn::test
