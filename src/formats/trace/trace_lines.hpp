// What the readers of traces share.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/input_stream.hpp"
#include "divergence/profile.hpp"

namespace sprintnn::trace {

void skip_byte_order_mark(InputStream& stream);

/// Another thread reads and unpacks the next piece of the stream meanwhile.
class Lines {
 public:
  explicit Lines(InputStream& stream);

  /// The next line that is not blank, trimmed. Valid until the next call.
  std::optional<std::string_view> next();

  /// Throws `DataError` for the current line.
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  void read_ahead();
  /// Extends `unread_` to the end of a line, and returns where that is; nothing at the end of the file.
  std::optional<std::size_t> refill();

  InputStream& stream_;
  std::future<std::string_view> ahead_;  ///< Not valid after the end.
  std::string buffer_;
  std::string_view unread_;
  Index number_ = 0;
};

/// Takes a line's words from left to right. `what` names the word in an error.
class Words {
 public:
  Words(std::string_view text, const Lines& lines)
      : next_(text.data()), end_(next_ + text.size()), lines_(lines) {}

  [[nodiscard]] bool done() const { return next_ == end_; }

  std::string_view word(const char* what) {
    const char* first = next_;
    const char* end = first;
    while (end != end_ && !is_gap(*end)) ++end;
    finish(end, end != first, what);
    return {first, end};
  }

  /// Of up to 18 digits. Numbers are most of a trace, and `std::from_chars` is slower.
  template <class Integer>
  Integer decimal(const char* what) {
    const bool negative = !done() && *next_ == '-';
    const char* first = next_ + (negative ? 1 : 0);
    const char* end = first;
    std::uint64_t magnitude = 0;
    for (; end != end_ && *end >= '0' && *end <= '9'; ++end) magnitude = magnitude * 10 + (*end - '0');
    const auto value = static_cast<std::int64_t>(negative ? -magnitude : magnitude);
    finish(end, end != first && end - first <= 18 && std::in_range<Integer>(value), what);
    return static_cast<Integer>(value);
  }

  /// The same as `decimal`, for a run of numbers whose lengths and signs a processor cannot predict. It
  /// converts up to seven digits at once, without a branch on either.
  std::int64_t step(const char* what) {
    if (std::endian::native != std::endian::little || end_ - next_ <= 8) return decimal<std::int64_t>(what);
    const std::int64_t negative = *next_ == '-' ? 1 : 0;
    constexpr std::uint64_t kEachByte = 0x0101010101010101;
    std::uint64_t digits = 0;
    std::memcpy(&digits, next_ + negative, sizeof digits);
    digits ^= kEachByte * '0';
    // Adding 0x76 sets the top bit of a byte above 9.
    const int length = std::countr_zero(((digits + kEachByte * 0x76) | digits) & kEachByte * 0x80) / 8;
    if (length == 0 || length == 8) return decimal<std::int64_t>(what);
    digits <<= 64 - 8 * length;
    digits = (digits * 10 + (digits >> 8U)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16U)) & 0x0000ffff0000ffff;
    digits = (digits * 10000 + (digits >> 32U)) & 0xffffffff;
    finish(next_ + negative + length, true, what);
    return static_cast<std::int64_t>(digits) * (1 - 2 * negative);
  }

  /// With or without "0x".
  std::uint64_t hex(const char* what);

 private:
  static bool is_gap(char c) { return c == ' ' || c == '\t' || c == ','; }

  void finish(const char* end, bool valid, const char* what) {
    if (!valid || (end != end_ && !is_gap(*end))) expected(what);
    while (end != end_ && is_gap(*end)) ++end;
    next_ = end;
  }

  [[noreturn]] void expected(const char* what) const;

  const char* next_;
  const char* end_;
  const Lines& lines_;
};

/// An instruction whose lanes may each address global memory.
struct MemoryOpcode {
  divergence::Access access;
  std::optional<int> width;  ///< In bytes, if the opcode names one.
  bool generic;              ///< Its address may also be in shared or local memory.
};

/// Nothing for arithmetic, and for shared, local, constant, texture and bulk accesses.
std::optional<MemoryOpcode> memory_opcode(std::string_view opcode);

/// A C++ name demangled, and any other as it is.
std::string kernel_name(std::string_view name);

void read_accel_sim(InputStream& stream, divergence::Profile& profile);
void read_nvbit(InputStream& stream, divergence::Profile& profile);

}  // namespace sprintnn::trace
