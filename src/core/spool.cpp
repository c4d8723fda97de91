#include "core/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "core/environment.hpp"
#include "core/fail.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kSpoolBytes = 1U << 20U;

std::string temporary_folder() {
  const std::string folder = environment("TMPDIR");
  return folder.empty() ? "/tmp" : folder;
}

[[noreturn]] void fail_spool() {
  fail<FileError>("{}: cannot use a temporary file: {}; make room there, or name another folder in TMPDIR",
                  temporary_folder(), std::generic_category().message(errno));
}

}  // namespace

void Spool::write(std::string_view bytes) {
  recent_ += bytes;
  if (recent_.size() < kSpoolBytes) return;
  if (!file_) {
    std::string name = temporary_folder() + "/sprintnn-XXXXXX";
    const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) fail_spool();
    ::unlink(name.c_str());
    file_.reset(::fdopen(descriptor, "w+b"));
  }
  if (!file_ || std::fwrite(recent_.data(), 1, recent_.size(), file_.get()) != recent_.size()) fail_spool();
  recent_.clear();
}

std::size_t Spool::read(std::span<std::byte> bytes) {
  std::size_t done = 0;
  if (file_) {
    if (!std::exchange(reading_, true) && std::fseek(file_.get(), 0, SEEK_SET) != 0) fail_spool();
    done = std::fread(bytes.data(), 1, bytes.size(), file_.get());
    if (std::ferror(file_.get()) != 0) fail_spool();
  }
  const std::size_t more =
      recent_.copy(reinterpret_cast<char*>(bytes.data()) + done, bytes.size() - done, recent_read_);
  recent_read_ += more;
  return done + more;
}

void Spool::drain(const std::function<void(std::string_view)>& take) {
  std::string part(kSpoolBytes, '\0');
  while (const std::size_t size = read(std::as_writable_bytes(std::span(part)))) take({part.data(), size});
}

}  // namespace sprintnn
