// Most cells are a few digits with one mark. Those digits and the power of ten are both exact doubles, so one
// division rounds as `from_chars` does, in a fraction of its time.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>

#include "core/text.hpp"

namespace sprintnn {

constexpr std::array<double, 16> kPowersOfTen{1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                              1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

/// `size` characters, from 1 to 8, where eight can be read. No branch depends on the number of digits.
inline double decimal_in_word(const char* characters, std::size_t size, char mark) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t word = 0;
  std::memcpy(&word, characters, sizeof(word));
  // Each digit's value, with zeros shifted in before the first.
  word = (word ^ (kOnes * '0')) << (8 * (sizeof(word) - size));
  int decimals = 0;
  if (const std::uint64_t others = ((word + kOnes * (0x80 - 10)) | word) & (kOnes * 0x80); others != 0) {
    decimals = 7 - std::countr_zero(others) / 8;
    if ((others & (others - 1)) != 0 || characters[size - 1 - decimals] != mark) return NAN;
    const std::uint64_t before = (others >> 7U) - 1;
    word = (word & (~before << 8U)) | ((word & before) << 8U);
  }
  // Pairs of digits, then fours, then all eight.
  word = (word * 10 + (word >> 8U)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16U)) & 0x0000ffff0000ffff;
  return static_cast<std::uint32_t>(word * 10000 + (word >> 32U)) / kPowersOfTen[decimals];
}

inline double decimal_by_digits(std::string_view cell, char mark) {
  std::int64_t digits = 0;
  std::size_t at = 0;
  for (; at < cell.size() && is_digit(cell[at]); ++at) digits = 10 * digits + (cell[at] - '0');
  const std::size_t fraction = at < cell.size() && cell[at] == mark ? ++at : at;
  for (; at < cell.size() && is_digit(cell[at]); ++at) digits = 10 * digits + (cell[at] - '0');
  return at < cell.size() ? NAN : static_cast<double>(digits) / kPowersOfTen[at - fraction];
}

/// NaN for a cell of any other form. If the cell lies in `text`, some of that may be read beyond it.
inline double short_decimal(std::string_view cell, char mark, std::string_view text) {
  const bool negative = cell.starts_with('-');
  cell.remove_prefix(negative ? 1 : 0);
  if (cell.empty() || cell.size() >= kPowersOfTen.size() || !is_digit(cell.front())) return NAN;
  const bool has_room = text.size() >= 8 && std::less_equal()(text.data(), cell.data()) &&
                        std::less_equal()(cell.data(), text.data() + text.size() - 8);
  const double size = has_room && cell.size() <= 8 ? decimal_in_word(cell.data(), cell.size(), mark)
                                                   : decimal_by_digits(cell, mark);
  return negative ? -size : size;
}

}  // namespace sprintnn
