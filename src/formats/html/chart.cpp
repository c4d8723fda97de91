#include "formats/html/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/html/chart_scale.hpp"
#include "formats/html/html.hpp"

namespace sprintnn::report {
namespace {

using SeriesStyle = ChartSeries::Style;

/// Told apart with any kind of colour vision, and legible on white and on black.
constexpr std::array kChartColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                   "#e69f00", "#56b4e9", "#8c8c8c", "#8e5cd9"};
constexpr double kPlotLeft = 80;
constexpr double kLegendLine = 18;
constexpr double kLetterWidth = 7;
constexpr std::size_t kMostMarkedPoints = 40;

bool can_show(const ChartAxis& axis, double value) {
  return std::isfinite(value) && (!axis.logarithmic || value > 0);
}

/// `chart` with every colour chosen, and without the points that its axes cannot show.
Chart drawable(Chart chart) {
  int place = 0;
  for (ChartSeries& series : chart.series) {
    series.colour = series.colour.value_or(place);
    ++place;
    std::erase_if(series.points, [&](ChartPoint point) {
      return !can_show(chart.x, point.x) || !can_show(chart.y, point.y);
    });
  }
  return chart;
}

const char* series_colour(const ChartSeries& series) {
  return kChartColours[static_cast<std::size_t>(*series.colour) % kChartColours.size()];
}

std::string stroke_of(const ChartSeries& series) {
  return fmt::format(R"(fill="none" stroke="{}" stroke-width="2"{})", series_colour(series),
                     series.style == SeriesStyle::dashed ? R"( stroke-dasharray="5 4")" : "");
}

std::string svg_label(double x, double y, std::string_view anchor, std::string_view text,
                      std::string_view attributes = "") {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\"{}>{}</text>\n", x, y, anchor,
                     attributes, escape(text));
}

class ChartPainter {
 public:
  explicit ChartPainter(const Chart& chart)
      : chart_(drawable(chart)),
        top_(draw_heading()),
        bottom_(chart.height - 44),
        right_(chart.width - 30),
        x_(chart.x, values_along(&ChartPoint::x), kPlotLeft, right_),
        y_(chart.y, values_along(&ChartPoint::y), bottom_, top_) {
    draw_axes();
    for (const ChartSeries& series : chart_.series) draw_points(series);
  }

  [[nodiscard]] std::string svg(std::string_view attributes, std::string_view background) const {
    return fmt::format("<svg {} viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{}\">\n{}{}</svg>\n",
                       attributes, chart_.width, chart_.height, escape(chart_.title), background, body_);
  }

 private:
  /// Returns where the plot may start.
  double draw_heading() {
    double y = 0;
    if (!chart_.title.empty())
      body_ += svg_label(kPlotLeft, y += 20, "start", chart_.title, R"( font-size="15" font-weight="600")");
    double x = chart_.width;
    for (const ChartSeries& series : chart_.series) {
      if (series.name.empty()) continue;
      const double width = 40 + kLetterWidth * static_cast<double>(series.name.size());
      if (x + width > chart_.width) {
        x = kPlotLeft;
        y += kLegendLine;
      }
      if (series.style != SeriesStyle::scatter) {
        body_ += fmt::format(R"(<path d="M{} {}h22" {}/>)", x, y - 4, stroke_of(series));
      } else {
        body_ += fmt::format(R"(<rect x="{}" y="{}" width="10" height="10" rx="5" fill="{}"/>)", x + 12,
                             y - 9, series_colour(series));
      }
      body_ += svg_label(x + 27, y, "start", series.name);
      x += width;
    }
    return y + 14;
  }

  [[nodiscard]] std::vector<double> values_along(double ChartPoint::* axis) const {
    std::vector<double> values;
    for (const ChartSeries& series : chart_.series) {
      for (const ChartPoint& point : series.points) values.push_back(point.*axis);
    }
    return values;
  }

  void draw_axes() {
    std::string grid;
    for (const auto& [value, label] : x_.ticks()) {
      grid += fmt::format("M{:.1f} {}V{}", x_.pixel(value), top_, bottom_);
      body_ += svg_label(x_.pixel(value), bottom_ + 17, "middle", label);
    }
    for (const auto& [value, label] : y_.ticks()) {
      grid += fmt::format("M{} {:.1f}H{}", kPlotLeft, y_.pixel(value), right_);
      body_ += svg_label(kPlotLeft - 7, y_.pixel(value) + 4, "end", label);
    }
    body_ += fmt::format(R"(<path d="{}" stroke="#888" stroke-opacity="0.25"/>)", grid);
    body_ += fmt::format(R"(<path d="M{} {}V{}H{}" fill="none" stroke="#888"/>)", kPlotLeft, top_, bottom_,
                         right_);
    body_ += svg_label((kPlotLeft + right_) / 2, bottom_ + 37, "middle", chart_.x.label);
    body_ += svg_label(-(top_ + bottom_) / 2, 14, "middle", chart_.y.label, " transform=\"rotate(-90)\"");
  }

  void draw_points(const ChartSeries& series) {
    const bool scatter = series.style == SeriesStyle::scatter;
    const bool few = series.points.size() <= kMostMarkedPoints;
    if (!scatter) {
      std::string line;
      for (const ChartPoint& point : series.points)
        line += fmt::format("{:.1f},{:.1f} ", x_.pixel(point.x), y_.pixel(point.y));
      body_ += fmt::format("<polyline points=\"{}\" {}/>\n", line, stroke_of(series));
    }
    const bool marked = scatter || (few && series.style == SeriesStyle::line) || series.points.size() == 1;
    body_ += fmt::format(R"(<g fill="{}"{}>)", series_colour(series), few ? "" : R"( fill-opacity="0.45")");
    for (const ChartPoint& point : series.points) {
      if (!(marked || point.hollow) || !x_.covers(point.x) || !y_.covers(point.y)) continue;
      body_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" )", x_.pixel(point.x), y_.pixel(point.y));
      body_ += point.hollow ? fmt::format(R"(r="4" fill="#fff" stroke="{}")", series_colour(series))
                            : fmt::format(R"(r="{}")", few ? 3 : 2);
      body_ += few ? fmt::format("><title>{:.6g}, {:.4g}</title></circle>", point.x, point.y) : "/>";
    }
    body_ += "</g>\n";
  }

  Chart chart_;
  std::string body_;
  double top_;
  double bottom_;
  double right_;
  ChartScale x_;
  ChartScale y_;
};

}  // namespace

std::string inline_svg(const Chart& chart) { return ChartPainter(chart).svg(R"(class="chart")", ""); }

std::string standalone_svg(const Chart& chart) {
  return ChartPainter(chart).svg(
      fmt::format(R"(xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" )"
                  R"(font-family="system-ui, sans-serif" font-size="12" fill="#222")",
                  chart.width, chart.height),
      "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
}

}  // namespace sprintnn::report
