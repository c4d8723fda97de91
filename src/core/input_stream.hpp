#pragma once

#include <zlib.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sprintnn {

/// Reads a file from start to end, unpacking it if it is gzip. The path "-" is standard input.
class InputStream {
 public:
  explicit InputStream(const std::filesystem::path& path);

  [[nodiscard]] const std::string& name() const { return name_; }

  /// The next bytes, at least `count` of them unless the file ends first. Valid until the next call.
  std::string_view peek(std::size_t count);
  void skip(std::size_t count) { position_ += count; }

  /// Consumes exactly `count` bytes, or throws that the file ends inside `what`.
  std::string_view take(std::size_t count, std::string_view what);

  /// All the rest, or at least `most` bytes. Throws early for gzip that unpacks far more than weights would.
  std::string_view peek_model(std::size_t most = std::string_view::npos);

  /// The most that the file can unpack to, which lets a reader refuse a header's claim without allocating.
  [[nodiscard]] std::size_t size_limit() const { return size_limit_; }

 private:
  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::size_t size_limit_;
  std::string buffer_;
  std::size_t position_ = 0;
  bool ended_ = false;
};

}  // namespace sprintnn
