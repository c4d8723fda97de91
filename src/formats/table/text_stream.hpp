#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/arithmetic.hpp"
#include "core/input_stream.hpp"

namespace sprintnn {

/// A file's text as UTF-8. UTF-16 is told by its byte-order mark or its zeros, and what is not UTF-8 is taken
/// for Windows-1252.
class TextStream {
 public:
  explicit TextStream(InputStream& stream);

  [[nodiscard]] const std::string& name() const { return stream_.name(); }
  /// Of the text so far.
  [[nodiscard]] std::string_view encoding() const { return encoding_; }

  /// The next `count` bytes, or fewer if the text ends first. Valid until the next `peek`.
  std::string_view peek(std::size_t count);
  void skip(std::size_t count) { position_ += count; }
  /// Consumes `count` bytes that `peek` has shown. `text` trades its memory for theirs, which saves a copy.
  void take(std::size_t count, std::string& text);

 private:
  void convert_from(const char* encoding);
  /// Returns false at the end of the file.
  bool refill();
  /// Appends the whole characters of `bytes`, and returns how many bytes those were.
  std::size_t convert(std::string_view bytes);

  InputStream& stream_;
  std::string_view encoding_ = "UTF-8";
  bool only_ascii_ = true;
  std::shared_ptr<void> converter_;
  std::string text_;
  std::size_t position_ = 0;
};

}  // namespace sprintnn
