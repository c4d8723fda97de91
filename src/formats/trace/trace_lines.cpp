#include "formats/trace/trace_lines.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn::trace {
namespace {

constexpr std::size_t kReadAheadBytes = std::size_t{1} << 20U;
constexpr std::size_t kLongestTraceLine = std::size_t{1} << 26U;
constexpr std::size_t kLongestKernelName = 1000;

constexpr std::uint8_t kNotHex = 16;
constexpr auto kHexDigits = [] {
  std::array<std::uint8_t, 256> digits{};
  digits.fill(kNotHex);
  for (int i = 0; i < 10; ++i) digits['0' + i] = i;
  for (int i = 0; i < 6; ++i) digits['a' + i] = digits['A' + i] = 10 + i;
  return digits;
}();

/// From a modifier such as U8, S16, F64 or 128.
std::optional<int> width_named_by(std::string_view modifier) {
  if (modifier.find_first_of("USF") == 0) modifier.remove_prefix(1);
  constexpr std::array<std::string_view, 6> kBits{"8", "16", "32", "64", "128", "256"};
  const auto* found = std::ranges::find(kBits, modifier);
  return found == kBits.end() ? std::nullopt : std::optional(1 << (found - kBits.begin()));
}

}  // namespace

void skip_byte_order_mark(InputStream& stream) {
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; stream.peek(kMark.size()).starts_with(kMark))
    stream.skip(kMark.size());
}

Lines::Lines(InputStream& stream) : stream_(stream) {
  skip_byte_order_mark(stream);
  read_ahead();
}

void Lines::read_ahead() {
  ahead_ = std::async(std::launch::async, [&stream = stream_] {
    const std::string_view piece = stream.peek(kReadAheadBytes);
    stream.skip(piece.size());
    return piece;
  });
}

std::optional<std::size_t> Lines::refill() {
  buffer_.erase(0, buffer_.size() - unread_.size());
  while (ahead_.valid()) {
    const std::size_t searched = buffer_.size();
    if (searched > kLongestTraceLine) {
      ++number_;
      reject(fmt::format("it is longer than {}; check that the file is a trace",
                         format_bytes(kLongestTraceLine)));
    }
    if (const std::string_view piece = ahead_.get(); !piece.empty()) {
      buffer_ += piece;
      read_ahead();
    } else if (searched > 0) {
      buffer_ += '\n';
    }
    unread_ = buffer_;
    if (const std::size_t end = unread_.find('\n', searched); end != std::string_view::npos) return end;
  }
  return std::nullopt;
}

std::optional<std::string_view> Lines::next() {
  while (true) {
    std::optional<std::size_t> end = unread_.find('\n');
    if (end == std::string_view::npos) end = refill();
    if (!end) return std::nullopt;
    const std::string_view line = trim(unread_.substr(0, *end));
    unread_.remove_prefix(*end + 1);
    ++number_;
    if (!line.empty()) return line;
  }
}

void Lines::reject(std::string_view problem) const {
  fail<DataError>("{}: line {}: {}", stream_.name(), number_, problem);
}

std::uint64_t Words::hex(const char* what) {
  const bool prefixed = end_ - next_ > 2 && next_[0] == '0' && (next_[1] == 'x' || next_[1] == 'X');
  const char* first = next_ + (prefixed ? 2 : 0);
  const char* end = first;
  std::uint64_t value = 0;
  for (; end != end_ && kHexDigits[static_cast<unsigned char>(*end)] != kNotHex; ++end)
    value = value << 4U | kHexDigits[static_cast<unsigned char>(*end)];
  finish(end, end != first && end - first <= 16, what);
  return value;
}

void Words::expected(const char* what) const {
  const std::string_view found(next_, std::find_if(next_, end_, is_gap) - next_);
  lines_.reject(fmt::format("expected {}, but {}; the trace is damaged or cut short, so record it again",
                            what, done() ? "the line ends" : "found " + in_quotes(found)));
}

std::optional<MemoryOpcode> memory_opcode(std::string_view opcode) {
  using divergence::Access;
  const std::string_view name = opcode.substr(0, opcode.find('.'));
  MemoryOpcode result{
      .access = Access::load, .width = {}, .generic = name == "LD" || name == "ST" || name == "ATOM"};
  if (name == "ST" || name == "STG") {
    result.access = Access::store;
  } else if (name == "ATOM" || name == "ATOMG" || name == "RED" || name == "REDG") {
    result.access = Access::atomic;
  } else if (name != "LD" && name != "LDG" && name != "LDGSTS") {
    return std::nullopt;
  }
  for (std::size_t dot = name.size(); dot < opcode.size() && !result.width;) {
    const std::size_t end = std::min(opcode.find('.', dot + 1), opcode.size());
    result.width = width_named_by(opcode.substr(dot + 1, end - dot - 1));
    dot = end;
  }
  return result;
}

std::string kernel_name(std::string_view name) {
  std::string result(name);
  if (name.starts_with("_Z") && name.size() <= kLongestKernelName) {
    const std::unique_ptr<char, void (*)(void*)> plain(
        abi::__cxa_demangle(result.c_str(), nullptr, nullptr, nullptr), std::free);
    if (plain) result = plain.get();
  }
  // Every site holds a copy, so a long name is cut; its checksum keeps it apart from its relatives.
  if (result.size() > kLongestKernelName)
    result = result.substr(0, kLongestKernelName) + "... " + checksum(result);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' '; }, '?');
  return result;
}

}  // namespace sprintnn::trace
