#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/input_stream.hpp"
#include "core/spool.hpp"

namespace sprintnn {

/// A file's text as UTF-8.
class TextStream {
 public:
  /// With no `encoding`, UTF-16 is told by its byte-order mark or its zeros, and what is not UTF-8 is taken
  /// for `legacy`, or for Windows-1252 if that is empty.
  explicit TextStream(InputStream& stream, const std::string& encoding = {}, std::string legacy = {});

  [[nodiscard]] const std::string& name() const { return stream_.name(); }
  /// Of the text so far.
  [[nodiscard]] std::string_view encoding() const { return encoding_; }
  /// Empty unless the encoding is a guess.
  [[nodiscard]] const std::string& note() const { return note_; }

  /// The next `count` bytes, or fewer if the text ends first. Valid until the next `peek`.
  std::string_view peek(std::size_t count);
  void skip(std::size_t count) { position_ += count; }
  /// Consumes `count` bytes that `peek` has shown. `text` trades its memory for theirs, which saves a copy.
  void take(std::size_t count, std::string& text);
  /// Puts back text that was consumed, so that a reader can look far ahead even in a pipe.
  void put_back(Spool text);

 private:
  void convert_from(const std::string& encoding);
  /// Returns false at the end of the file.
  bool refill();
  /// Appends the whole characters of `bytes`, and returns how many bytes those were.
  std::size_t convert(std::string_view bytes);

  InputStream& stream_;
  std::string encoding_ = "UTF-8";
  std::string legacy_;
  std::string note_;
  /// Of the next byte from the file.
  Index line_ = 1;
  /// The last is read first.
  std::vector<Spool> put_back_;
  bool only_ascii_ = true;
  std::shared_ptr<void> converter_;
  std::string text_;
  std::size_t position_ = 0;
};

}  // namespace sprintnn
