// Line and scatter charts as SVG.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sprintnn::report {

struct ChartPoint {
  double x = 0;
  double y = 0;
  bool hollow = false;  ///< Drawn as a ring, to set an estimate apart from measurements.
};

struct ChartSeries {
  enum class Style { line, dashed, scatter };

  std::string name{};  ///< A series without a name stays out of the legend.
  /// Points that are not finite, or not positive on a logarithmic axis, are left out.
  std::vector<ChartPoint> points{};
  Style style = Style::line;
  std::optional<int> colour{};  ///< A place in the palette; by default the series' own place in the chart.
};

struct ChartAxis {
  std::string label{};
  bool logarithmic = false;
  std::optional<double> min{};  ///< By default, the data's range rounded outwards.
  std::optional<double> max{};
};

struct Chart {
  std::string title{};
  ChartAxis x{};
  ChartAxis y{};
  std::vector<ChartSeries> series{};
  int width = 900;
  int height = 380;
};

/// For `html_page`: it takes the page's colours. All text is escaped.
std::string inline_svg(const Chart& chart);

/// For a file of its own, with a white background.
std::string standalone_svg(const Chart& chart);

}  // namespace sprintnn::report
