#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <random>
#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace sprintnn {

namespace fs = std::filesystem;

namespace {

/// The descriptor of this process that a path such as /dev/stdout or /dev/fd/3 stands for.
std::optional<int> descriptor_behind(fs::path path) {
  std::error_code error;
  // A loop of links does not exist, so the walk ends.
  while (fs::exists(path, error) && fs::is_symlink(path, error)) {
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", error)) return std::stoi(path.filename());
    path = path.parent_path() / fs::read_symlink(path);
  }
  return std::nullopt;
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  std::error_code error;
  const fs::file_status existing = fs::status(path, error);
  if (const std::optional<int> open = descriptor_behind(path)) {
    // Opening the file again would lose the place and the mode, such as appending, that the shell gave it.
    descriptor_ = ::fcntl(*open, F_DUPFD_CLOEXEC, 0);
  } else if (fs::exists(existing) && !fs::is_regular_file(existing)) {
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    // Through a symbolic link, replace the file and keep the link.
    destination_ = fs::exists(existing) ? fs::canonical(path) : path;
    temporary_ = destination_.parent_path() / fmt::format(".sprintnn-{:08x}.tmp", std::random_device{}());
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ >= 0 && fs::exists(existing)) fs::permissions(temporary_, existing.permissions(), error);
  }
  if (descriptor_ < 0) fail_from_errno();
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_from_errno();
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (::fsync(descriptor_) != 0 || ::close(std::exchange(descriptor_, -1)) != 0 ||
      ::rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail_from_errno();
  }
  temporary_.clear();
}

void AtomicFile::fail_from_errno() const {
  const int code = errno;
  const char* remedy = code == ENOENT                     ? "create its folder, or choose another path"
                       : code == ENOSPC || code == EDQUOT ? "free some space, or choose another disk"
                       : code == EFBIG
                           ? "raise the limit on a file's size (ulimit -f), or choose another disk"
                           : "choose another path";
  fail<FileError>("{}: cannot write: {}; {}", path_.string(), std::generic_category().message(code), remedy);
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void check_writable(const fs::path& path) {
  std::error_code error;
  // Opening and closing a pipe would end its reader's input.
  if (!fs::is_fifo(path, error)) const AtomicFile probe(path);
}

}  // namespace sprintnn
