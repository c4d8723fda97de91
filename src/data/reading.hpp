// How a source was read. A model stores this, so that new rows are read as its training rows were.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "data/categories.hpp"

namespace sprintnn {

/// How one column's values are written. What no cell has shown is unset or empty.
struct Notation {
  std::optional<bool> decimal_comma = {};
  std::optional<bool> day_first = {};
  /// Whether its times say which zone they are in.
  std::optional<bool> zoned = {};
  /// The word after every number, as in "12 kg".
  std::string unit = {};
  /// A currency's sign, or the percent sign.
  std::string symbol = {};
  /// Which spellings of a category count as one.
  Spelling spelling = Spelling::any_case;

  bool operator==(const Notation&) const = default;
};

struct Reading {
  /// The words of `--missing` and the name of `--encoding`.
  std::vector<std::string> missing = {};
  std::string encoding = {};
  /// 0 unless the source was delimited text.
  char separator = 0;
  /// One for each feature and target, or empty if the source has no text.
  std::vector<Notation> features = {};
  std::vector<Notation> targets = {};

  /// Those of the missing words that are numbers, which are missing however they are spelt or stored.
  [[nodiscard]] std::vector<double> missing_numbers() const {
    std::vector<double> numbers;
    for (const std::string& word : missing) {
      if (const std::optional<double> number = parse_number(word)) numbers.push_back(*number);
    }
    return numbers;
  }
};

/// The value may have passed through float32 on its way here.
inline bool is_missing_number(double value, std::span<const double> missing) {
  return std::ranges::any_of(missing,
                             [=](double code) { return value == code || value == static_cast<float>(code); });
}

}  // namespace sprintnn
