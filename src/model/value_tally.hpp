#pragma once

#include <cstddef>
#include <vector>

namespace sprintnn {

/// Counts the rows that have each value, in bounded memory. It is exact up to `limit` distinct values. Beyond
/// that it merges neighbours into their mean, and the fewest at the two ends.
class ValueTally {
 public:
  struct Entry {
    double value = 0;
    double rows = 0;
    double positives = 0;
  };

  explicit ValueTally(std::size_t limit) : limit_(limit) {}

  void add(double value, bool positive = false);
  /// By rising value.
  [[nodiscard]] const std::vector<Entry>& entries();

 private:
  void merge_neighbours();

  std::size_t limit_;
  std::vector<Entry> entries_;
};

/// What happens if the rows from some value upwards are taken for positive.
struct Threshold {
  double true_positives = 0;
  double false_positives = 0;
};

/// One for each value, from the highest down. The last therefore has the totals.
std::vector<Threshold> thresholds_of(ValueTally& scores);

/// Both need positive and negative rows. A tie counts as half, as in scikit-learn.
double area_under_roc(const std::vector<Threshold>& thresholds);
double average_precision(const std::vector<Threshold>& thresholds);

}  // namespace sprintnn
