#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "data/columns.hpp"

namespace sprintnn {

/// Row numbers are 32 bits wide on every device.
constexpr Index kMostRows = 0x7fffffff;

/// What the source says about a target, beyond its values.
enum class TargetKind { unknown, classes, numbers, integer_file };

struct TargetColumn {
  std::string name;
  std::vector<std::string> cells = {};  ///< As they were spelt; empty for a binary file.
  std::vector<double> numbers = {};     ///< Empty unless every cell is a number.
  TargetKind kind = TargetKind::unknown;

  /// Fills `numbers` from `cells`, if they all are numbers.
  void parse_cells();

  [[nodiscard]] Index rows() const { return std::max(std::ssize(cells), std::ssize(numbers)); }
  [[nodiscard]] std::string spelling(Index row) const;
};

/// Data as it was read: nothing is scaled, and pixels stay bytes.
struct Table {
  std::string source;  ///< For messages.
  std::string format;
  Header header;
  ColumnRoles roles;
  Index rows = 0;
  /// The features, row after row, in one of the two.
  std::vector<float> floats;
  std::vector<std::uint8_t> bytes;
  std::vector<TargetColumn> targets;
  std::vector<float> weights;

  [[nodiscard]] int features() const { return static_cast<int>(roles.features.size()); }
  [[nodiscard]] double feature_bytes() const {
    return static_cast<double>(floats.size() * sizeof(float) + bytes.size());
  }

  /// Throws `DataError` for no rows, too many, or a value that is not finite.
  void check() const;
};

}  // namespace sprintnn
