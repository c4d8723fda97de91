#include "data/offsets.hpp"

#include <algorithm>
#include <utility>

#include "data/cells.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kValuesToDecide = 256;

/// Goes by the middle half of the distinct values, so that neither an outlier nor a common code such as 0 or
/// 999999999 decides.
double choose_offset(std::vector<double> values) {
  // Rounding by a smaller share of the spread than this is beyond what a network can learn from.
  constexpr double kHarmlessShare = 0x1p-14;
  // Fractions this close are one value with float64's own rounding errors.
  constexpr double kRoundingNoise = 0x1p-44;
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (values.size() < 2) return 0;
  const auto middle = std::span(values).first(3 * values.size() / 4 + 1).subspan(values.size() / 4);
  const double median = values[values.size() / 2];
  const double spread = middle.back() - middle.front();
  double error = 0;
  for (const double value : middle) error = std::max(error, std::abs(value - static_cast<float>(value)));
  const bool narrow =
      spread < std::abs(median) / 4 && spread >= std::min(std::abs(median) * kRoundingNoise, 1.0);
  // Whole numbers must not round to their neighbours either.
  const bool harmed = std::isfinite(error) && error > std::min(spread * kHarmlessShare, 0.5);
  if (!narrow || !harmed) return 0;
  // An offset that float32 holds can be taken away again exactly, but it must lie near the values.
  constexpr double kFarthestInSpreads = 256;
  const double rounded = static_cast<float>(median);
  return std::abs(rounded - median) <= kFarthestInSpreads * spread ? rounded : median;
}

}  // namespace

float stored_value(ColumnKind kind, double value, double offset) {
  if (offset == 0) {
    constexpr double kSecondsOfRounding = 1e-4;
    if (kind == ColumnKind::date)
      value = std::floor(value * kSecondsInDay + kSecondsOfRounding) / kSecondsInDay;
    return static_cast<float>(value);
  }
  // Rounding twice may land on the other side of a tie. One step corrects that, so that `change_offset` to 0
  // gives the very floats that a table with no offset would hold.
  const auto difference = static_cast<float>(value - offset);
  const float wanted = stored_value(kind, value, 0);
  const float restored = stored_value(kind, difference + offset, 0);
  if (restored == wanted || !std::isfinite(wanted)) return difference;
  return std::nextafter(difference, wanted > restored ? HUGE_VALF : -HUGE_VALF);
}

void change_offset(const StridedColumn& column, ColumnKind kind, double from, double to) {
  for (Index row = 0; from != to && row < column.rows(); ++row)
    column[row] = stored_value(kind, column[row] + from, to);
}

void OffsetFitter::update(const StridedColumn& column, ColumnKind kind) {
  if (!decided_ && others_.size() >= kValuesToDecide) decide(column, kind);
}

void OffsetFitter::decide(const StridedColumn& column, ColumnKind kind) {
  decided_ = true;
  const auto others = std::exchange(others_, {});
  if (others.empty()) return;
  std::vector<double> sample{first_};
  for (std::size_t i = 0; i < std::min(others.size(), kValuesToDecide); ++i)
    sample.push_back(others[i].second);
  offset_ = choose_offset(sample);
  if (offset_ == 0) return;
  sample_ = std::move(sample);
  for (Index row = 0; row < column.rows(); ++row) {
    if (!std::isnan(column[row])) column[row] = stored_value(kind, first_, offset_);
  }
  for (const auto& [row, value] : others) column[row] = stored_value(kind, value, offset_);
}

double OffsetFitter::finish(const StridedColumn& column, ColumnKind kind) {
  constexpr Index kRowsSampled = 4096;
  if (!decided_) decide(column, kind);
  if (offset_ == 0) return 0;
  std::vector<double> sample;
  sample.reserve(sample_.size() + kRowsSampled);
  // These go through storage too, so that they equal the same values further down.
  for (const double value : sample_) sample.push_back(stored_value(kind, value, offset_) + offset_);
  for (Index row = 0; row < column.rows(); row += ceil_div(column.rows(), kRowsSampled)) {
    if (!std::isnan(column[row])) sample.push_back(column[row] + offset_);
  }
  if (choose_offset(std::move(sample)) == 0) change_offset(column, kind, std::exchange(offset_, 0), 0);
  return offset_;
}

}  // namespace sprintnn
