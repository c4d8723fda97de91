// Where a chart's values fall along one axis, and which of them get a label.
#pragma once

#include <string>
#include <vector>

#include "formats/html/chart.hpp"

namespace sprintnn::report {

/// The least of 1, 2 and 5 times a power of ten that reaches `value`.
double round_number_above(double value);

class ChartScale {
 public:
  struct Tick {
    double value;
    std::string label;
  };

  /// Covers `values`, all of which the axis can show, between the pixels `from` and `to`.
  ChartScale(const ChartAxis& axis, const std::vector<double>& values, double from, double to);

  /// Values beyond the axis land on its ends.
  [[nodiscard]] double pixel(double value) const;
  [[nodiscard]] bool covers(double value) const;
  [[nodiscard]] const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  void fit_linear(const ChartAxis& axis);
  void fit_logarithmic(const ChartAxis& axis);
  [[nodiscard]] double fraction(double value) const;

  bool logarithmic_;
  double from_;
  double to_;
  double min_ = 1;
  double max_ = 1;
  std::vector<Tick> ticks_;
};

}  // namespace sprintnn::report
