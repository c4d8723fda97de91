#include "model/value_tally.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sprintnn {
namespace {

/// Adds each entry to the one before it, wherever `joins(last, next, rows below last)` says so.
template <class Joins>
void merge_entries(std::vector<ValueTally::Entry>& entries, Joins joins) {
  std::size_t size = 0;
  double below = 0;
  for (const ValueTally::Entry next : entries) {
    if (size == 0 || !joins(entries[size - 1], next, below)) {
      below += size == 0 ? 0 : entries[size - 1].rows;
      entries[size++] = next;
      continue;
    }
    ValueTally::Entry& last = entries[size - 1];
    last.rows += next.rows;
    last.positives += next.positives;
    last.value += (next.value - last.value) * next.rows / last.rows;
  }
  entries.resize(size);
}

}  // namespace

void ValueTally::add(double value, bool positive) {
  entries_.push_back({value, 1, positive ? 1.0 : 0.0});
  if (entries_.size() == 2 * limit_ && entries().size() > limit_) merge_neighbours();
}

const std::vector<ValueTally::Entry>& ValueTally::entries() {
  std::ranges::sort(entries_, {}, &Entry::value);
  merge_entries(entries_,
                [](const Entry& last, const Entry& next, double) { return last.value == next.value; });
  return entries_;
}

/// As in a t-digest, an entry at the quantile q holds rows in proportion to sqrt(q (1 - q)), since average
/// precision depends most on the order of the highest values. The factor leaves about `limit_` entries at
/// most.
void ValueTally::merge_neighbours() {
  double total = 0;
  for (const Entry& entry : entries_) total += entry.rows;
  const double factor = 2 * std::numbers::pi / static_cast<double>(limit_);
  merge_entries(entries_, [&](const Entry& last, const Entry& next, double below) {
    const double middle = below + last.rows;
    return last.rows + next.rows <= factor * std::sqrt(middle * (total - middle));
  });
}

std::vector<Threshold> thresholds_of(ValueTally& scores) {
  const std::vector<ValueTally::Entry>& entries = scores.entries();
  std::vector<Threshold> thresholds;
  thresholds.reserve(entries.size());
  Threshold sum;
  for (std::size_t i = entries.size(); i-- > 0;) {
    sum.true_positives += entries[i].positives;
    sum.false_positives += entries[i].rows - entries[i].positives;
    thresholds.push_back(sum);
  }
  return thresholds;
}

double area_under_roc(const std::vector<Threshold>& thresholds) {
  double area = 0;
  Threshold last;
  for (const Threshold& next : thresholds) {
    area += (next.false_positives - last.false_positives) * (next.true_positives + last.true_positives) / 2;
    last = next;
  }
  return area / (last.true_positives * last.false_positives);
}

double average_precision(const std::vector<Threshold>& thresholds) {
  double sum = 0;
  double found = 0;
  for (const auto& [hits, false_alarms] : thresholds) {
    sum += (hits - found) * hits / (hits + false_alarms);
    found = hits;
  }
  return sum / found;
}

}  // namespace sprintnn
