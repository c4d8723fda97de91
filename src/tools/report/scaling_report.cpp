#include "tools/report/scaling_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace sprintnn::report {
namespace {

using bench::ScalingResults;
using bench::ScalingTiming;

/// With no x yet. Its y is NaN if the baseline has not run, and it is hollow if either side is extrapolated.
ChartPoint speed_up(const ScalingResults& results, const ScalingTiming& row, std::string_view baseline) {
  for (const ScalingTiming& other : results.rows) {
    if (other.implementation == baseline && other.job == row.job && other.width == row.width &&
        other.batch == row.batch)
      return {0, other.seconds / row.seconds, other.extrapolated || row.extrapolated};
  }
  return {0, NAN};
}

/// The results as one of width and batch grows.
class Growth {
 public:
  Growth(const ScalingResults& results, bool of_width) : results_(results), of_width_(of_width) {}

  [[nodiscard]] SweepSection section() const {
    SweepSection section{of_width_ ? fmt::format("As the width grows, at a batch of {}", bench::kUsualBatch)
                                   : fmt::format("As the batch grows, at a width of {}", bench::kUsualWidth)};
    const auto add = [&](std::string_view name, std::string title, std::string unit, const Figure& figure) {
      Chart chart{
          std::move(title), {of_width_ ? "Width" : "Batch", true}, {std::move(unit), true}, series(figure)};
      if (!chart.series.empty())
        section.charts.emplace_back(fmt::format("{}-{}", variable(), name), std::move(chart));
    };
    add("time", "Time for a step or a call", "Seconds",
        [](const ScalingTiming& row) { return ChartPoint{0, row.seconds, row.extrapolated}; });
    add("gflops", "Speed", "GFLOP/s",
        [](const ScalingTiming& row) { return ChartPoint{0, row.gigaflops(), row.extrapolated}; });
    for (const std::string baseline : {"reference", "cpu"}) {
      const Figure gain = [&](const ScalingTiming& row) {
        const bool compared = row.implementation != baseline && row.implementation != "reference";
        return compared ? speed_up(results_, row, baseline) : ChartPoint{0, NAN};
      };
      add("over-" + baseline, baseline == "cpu" ? "Speed-up over the tuned CPU" : "Speed-up over one thread",
          "Times faster", gain);
      for (const ChartSeries& line : series(gain)) section.paragraphs.push_back(sentence(line, baseline));
    }
    return section;
  }

 private:
  using Figure = std::function<ChartPoint(const ScalingTiming&)>;

  [[nodiscard]] const char* variable() const { return of_width_ ? "width" : "batch"; }

  [[nodiscard]] std::vector<ChartSeries> series(const Figure& figure) const {
    std::vector<ChartSeries> all;
    for (int place = 0; place < std::ssize(results_.legend); ++place) {
      const std::string& implementation = results_.legend[place].first;
      for (const std::string_view job : bench::kScalingJobs) {
        ChartSeries line{.name = fmt::format("{} {}", implementation, job),
                         .style = job == "train" ? ChartSeries::Style::line : ChartSeries::Style::dashed,
                         .colour = place};
        for (const ScalingTiming& row : results_.rows) {
          const bool on_line = of_width_ ? row.batch == bench::kUsualBatch : row.width == bench::kUsualWidth;
          if (!on_line || row.implementation != implementation || row.job != job) continue;
          ChartPoint point = figure(row);
          point.x = of_width_ ? row.width : row.batch;
          if (!std::isnan(point.y)) line.points.push_back(point);
        }
        if (!line.points.empty()) all.push_back(std::move(line));
      }
    }
    return all;
  }

  [[nodiscard]] std::string sentence(const ChartSeries& line, std::string_view baseline) const {
    const auto at = [&](const ChartPoint& point) {
      return fmt::format("{} times at {} {}{}", format_ratio(point.y), variable(), point.x,
                         point.hollow ? " (extrapolated)" : "");
    };
    auto winning = line.points.end();
    while (winning != line.points.begin() && std::prev(winning)->y > 1 + bench::kLeastGain) --winning;
    const auto [least, most] = std::ranges::minmax(line.points, {}, &ChartPoint::y);
    return fmt::format("{} against {}: {}; the speed-up ranges from {} to {}", line.name, baseline,
                       winning == line.points.begin() ? "faster throughout"
                       : winning == line.points.end()
                           ? fmt::format("no faster at the largest {}", variable())
                           : fmt::format("faster from {} {} on", variable(), winning->x),
                       at(least), at(most));
  }

  const ScalingResults& results_;
  bool of_width_;
};

/// A speed-up is blank until its baseline has run.
TextTable scaling_table(const ScalingResults& results) {
  TextTable table{{"job", "implementation", "width", "batch", "seconds", "gflops", "over_reference",
                   "over_cpu", "extrapolated"}};
  const auto text = [](double value) { return std::isnan(value) ? "" : fmt::format("{:.4g}", value); };
  for (const ScalingTiming& row : results.rows) {
    const ChartPoint over_reference = speed_up(results, row, "reference");
    const ChartPoint over_cpu = speed_up(results, row, "cpu");
    table.push_back({row.job, row.implementation, std::to_string(row.width), std::to_string(row.batch),
                     text(row.seconds), text(row.gigaflops()), text(over_reference.y), text(over_cpu.y),
                     row.extrapolated                           ? "yes"
                     : over_reference.hollow || over_cpu.hollow ? "baseline"
                                                                : "no"});
  }
  return table;
}

}  // namespace

SweepPage scaling_page(const bench::ScalingSweep& sweep, const ScalingResults& results) {
  const SweepSection method{
      "Method",
      {fmt::format(
           "A classifier of 64 inputs, two hidden layers and 10 outputs, trained by Adam, with {} CPU "
           "threads. Times are medians of five blocks after a warm-up, with the data already on the device, "
           "so transfers have no share. The loss had to fall, and the outputs to agree with the reference's",
           sweep.threads),
       "A ring marks a point that rests on an extrapolation, in proportion to the multiply-adds"}};
  return {"Training and prediction as the network grows",
          {method, Growth(results, true).section(), Growth(results, false).section()},
          results.legend,
          results.skips,
          scaling_table(results)};
}

}  // namespace sprintnn::report
