#include "formats/html/chart_scale.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace sprintnn::report {
namespace {

constexpr int kMostTicks = 8;

double round_number_below(double value) { return 1 / round_number_above(1 / value); }

std::string tick_label(double value) {
  const double size = std::abs(value);
  if (size == 0 || (size >= 1e-4 && size < 1e7)) return fmt::format("{:.8g}", value + 0.0);
  const int exponent = static_cast<int>(std::floor(std::log10(size) + 1e-9));
  return fmt::format("{:.4g}e{}", value / std::pow(10.0, exponent), exponent);
}

}  // namespace

double round_number_above(double value) {
  const double power = std::pow(10.0, std::floor(std::log10(value)));
  for (const double factor : {1.0, 2.0, 5.0})
    if (factor * power >= value * (1 - 1e-9)) return factor * power;
  return 10 * power;
}

ChartScale::ChartScale(const ChartAxis& axis, const std::vector<double>& values, double from, double to)
    : logarithmic_(axis.logarithmic), from_(from), to_(to) {
  if (!values.empty()) {
    min_ = std::ranges::min(values);
    max_ = std::ranges::max(values);
  }
  min_ = axis.min.value_or(min_);
  max_ = std::max(min_, axis.max.value_or(max_));
  if (logarithmic_) {
    fit_logarithmic(axis);
  } else {
    fit_linear(axis);
  }
}

void ChartScale::fit_linear(const ChartAxis& axis) {
  const double size = std::max(std::abs(min_), std::abs(max_));
  if (max_ - min_ <= 1e-9 * size) {
    const double margin = size > 0 ? size / 10 : 1;
    if (!axis.min) min_ -= margin;
    max_ += margin;
  }
  const double step = round_number_above(max_ / kMostTicks - min_ / kMostTicks);
  const double first = std::floor(min_ / step + 1e-9);
  if (!axis.min) min_ = first * step;
  if (!axis.max) max_ = std::ceil(max_ / step - 1e-9) * step;
  for (int i = 0; i <= kMostTicks + 2; ++i) {
    const double value = (first + i) * step;
    if (covers(value)) ticks_.push_back({value, tick_label(value)});
  }
}

void ChartScale::fit_logarithmic(const ChartAxis& axis) {
  if (!(min_ > 0)) min_ = max_ > 0 ? max_ / 1000 : 1;
  if (!axis.min) min_ = round_number_below(min_);
  if (!axis.max) max_ = round_number_above(max_);
  if (max_ <= min_ * (1 + 1e-9)) max_ = min_ * 2;
  const int first = static_cast<int>(std::floor(std::log10(min_)));
  const int last = static_cast<int>(std::ceil(std::log10(max_)));
  const bool whole_decades = max_ / min_ > 2000;
  for (int exponent = first; exponent <= last; exponent += 1 + (last - first) / (kMostTicks + 2)) {
    for (const double factor : {1.0, 2.0, 5.0}) {
      const double value = factor * std::pow(10.0, exponent);
      if (covers(value) && (factor == 1 || !whole_decades)) ticks_.push_back({value, tick_label(value)});
    }
  }
}

double ChartScale::fraction(double value) const {
  if (!logarithmic_) return (value - min_) / (max_ - min_);
  return value > 0 ? (std::log(value) - std::log(min_)) / (std::log(max_) - std::log(min_)) : -1;
}

bool ChartScale::covers(double value) const { return std::abs(fraction(value) - 0.5) <= 0.5 + 1e-6; }

double ChartScale::pixel(double value) const {
  return std::lerp(from_, to_, std::clamp(fraction(value), 0.0, 1.0));
}

}  // namespace sprintnn::report
