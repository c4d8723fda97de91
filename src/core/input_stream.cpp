#include "core/input_stream.hpp"

#include <unistd.h>

#include <cerrno>
#include <limits>
#include <system_error>

#include "core/fail.hpp"

namespace sprintnn {
namespace {

constexpr unsigned kChunkBytes = 1U << 18U;
/// Deflate's largest possible ratio.
constexpr std::size_t kMostExpansion = 1032;

}  // namespace

InputStream::InputStream(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : path.string()),
      file_(path == "-" ? gzdopen(::dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"), gzclose),
      size_limit_(std::numeric_limits<std::ptrdiff_t>::max()) {
  if (!file_)
    fail<FileError>("{}: cannot open: {}; check the path", name_, std::generic_category().message(errno));
  if (path == "-") return;
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) fail<FileError>("{}: it is a folder; name a file", name_);
  gzbuffer(file_.get(), kChunkBytes / 2);
  const std::size_t size = std::filesystem::file_size(path, error);
  if (!error) size_limit_ = gzdirect(file_.get()) != 0 ? size : size * kMostExpansion;
}

std::string_view InputStream::peek(std::size_t count) {
  while (buffer_.size() - position_ < count && !ended_) {
    buffer_.erase(0, position_);
    position_ = 0;
    const std::size_t kept = buffer_.size();
    buffer_.resize(kept + kChunkBytes);
    const int added = gzread(file_.get(), &buffer_[kept], kChunkBytes);
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO)
      fail<FileError>("{}: cannot read: {}", name_, std::generic_category().message(errno));
    if (status != Z_OK)
      fail<DataError>("{}: the gzip data is damaged or cut short; fetch the file again", name_);
    buffer_.resize(kept + added);
    ended_ = added == 0;
  }
  return std::string_view(buffer_).substr(position_);
}

std::string_view InputStream::peek_model(std::size_t most) {
  constexpr std::size_t kStretch = std::size_t{64} << 20U;
  constexpr std::size_t kMostModelExpansion = 100;
  for (std::size_t wanted = kStretch;; wanted += kStretch) {
    const std::string_view bytes = peek(wanted);
    if (bytes.size() < wanted || bytes.size() >= most) return bytes;
    // A pipe has no offset, which then counts as endless.
    if (bytes.size() / kMostModelExpansion > static_cast<std::size_t>(gzoffset(file_.get())))
      fail<DataError>("{}: it unpacks to over {} times its size; if it really is a model, gunzip it first",
                      name_, kMostModelExpansion);
  }
}

std::string_view InputStream::take(std::size_t count, std::string_view what) {
  const std::string_view bytes = peek(count).substr(0, count);
  if (bytes.size() < count)
    fail<DataError>("{}: the file ends inside {}; fetch or save it again", name_, what);
  skip(count);
  return bytes;
}

}  // namespace sprintnn
