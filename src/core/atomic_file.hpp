#pragma once

#include <filesystem>
#include <string_view>

namespace sprintnn {

/// Writes beside `path` and renames on `commit`, so that a reader, a crash or a full disk never meets half a
/// file. Devices, pipes and open descriptors such as /dev/stdout, which cannot be replaced, are written
/// directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail_from_errno() const;

  std::filesystem::path path_;
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws now if `write_file` could not create `path` later.
void check_writable(const std::filesystem::path& path);

}  // namespace sprintnn
