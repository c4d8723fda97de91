// Float32 cannot tell 20240103 from 20240104. A column whose values lie that close together is stored as its
// differences from an offset, which are taken in float64.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "sprintnn/dataset.hpp"

namespace sprintnn {

/// What a table holds for a value. With no offset, a date keeps whole seconds at most.
float stored_value(ColumnKind kind, double value, double offset);

/// One feature's values among those of a table, which lie row after row.
struct StridedColumn {
  std::span<float> values;
  Index feature = 0;
  Index width = 1;

  [[nodiscard]] Index rows() const { return std::ssize(values) / width; }
  float& operator[](Index row) const { return values[row * width + feature]; }
};

/// Stores the values again under another offset.
void change_offset(const StridedColumn& column, ColumnKind kind, double from, double to);

/// Finds a column's offset while its rows arrive. The result does not depend on how they are batched.
class OffsetFitter {
 public:
  /// Returns what to store for the value of that row.
  float add(ColumnKind kind, double value, Index row) {
    if (!decided_ && !std::isnan(value)) {
      if (std::isnan(first_)) first_ = value;
      if (value != first_) others_.emplace_back(row, value);
    }
    return stored_value(kind, value, offset_);
  }

  /// Chooses the offset if enough values have come, and then stores the rows so far under it.
  void update(const StridedColumn& column, ColumnKind kind);
  /// Whether it is certain that the column has no offset.
  [[nodiscard]] bool is_plain() const { return decided_ && offset_ == 0; }

  /// Returns the offset, or 0. It gives up one that only the first rows needed, as in a sorted file.
  double finish(const StridedColumn& column, ColumnKind kind);

 private:
  void decide(const StridedColumn& column, ColumnKind kind);

  double first_ = NAN;
  /// Until the decision, each value that is not the first, with its row.
  std::vector<std::pair<Index, double>> others_;
  std::vector<double> sample_;
  bool decided_ = false;
  double offset_ = 0;
};

}  // namespace sprintnn
