#include "core/atomic_file.hpp"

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

}  // namespace
}  // namespace sprintnn::test
