#include "core/atomic_file.hpp"
#include "core/cgroups.hpp"
#include "core/memory.hpp"
#include "sprintnn/error.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

namespace fs = std::filesystem;

TEST(AtomicFile, LeavesTheOldFileAndNoLitterUnlessCommitted) {
  TemporaryFolder folder;
  const fs::path path = folder.write("model", "old");
  AtomicFile(path).write("half of the new");
  EXPECT_EQ(contents_of(path), "old");
  write_file(path, "new");
  EXPECT_EQ(contents_of(path), "new");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  TemporaryFolder folder;
  const fs::path path = folder.write("model", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder.path() / "link");
  write_file(folder.path() / "link", "new");
  EXPECT_EQ(contents_of(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(AtomicFile, NamesTheFileAndTheRemedy) {
  const TemporaryFolder folder;
  EXPECT_THAT([&] { check_writable(folder.path() / "absent/model"); },
              fails_with<FileError>("absent/model", "create its folder"));
  EXPECT_THAT([&] { check_writable(folder.path()); }, fails_with<FileError>("directory"));
  EXPECT_THAT([] { write_file("/dev/full", "x"); }, fails_with<FileError>("free some space"));
}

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
