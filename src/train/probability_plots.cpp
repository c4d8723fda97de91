#include "train/probability_plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.hpp"
#include "formats/html/chart.hpp"
#include "formats/html/html.hpp"

namespace sprintnn {
namespace {

/// For each row, the probability of one class and whether the row is of that class.
ValueTally tally_of_probabilities(const TrainingData& data, const ScoredRows& scored) {
  constexpr std::size_t kMostValues = 4096;
  const std::size_t classes = data.targets.classes.size();
  ValueTally tally(kMostValues);
  for (std::size_t i = 0; i < scored.rows.size(); ++i) {
    const auto probabilities = std::span(scored.values).subspan(i * classes, classes);
    const Index chosen = classes == 2 ? 1 : std::ranges::max_element(probabilities) - probabilities.begin();
    tally.add(probabilities[chosen], data.encoded.classes[scored.rows[i]] == chosen);
  }
  return tally;
}

std::string beside_diagonal(report::ChartSeries curve, const char* diagonal, const char* x, const char* y) {
  const report::ChartSeries line{
      .name = diagonal, .points = {{0, 0}, {1, 1}}, .style = report::ChartSeries::Style::dashed};
  return report::inline_svg({.x = {.label = x, .min = 0, .max = 1},
                             .y = {.label = y, .min = 0, .max = 1},
                             .series = {std::move(curve), line}});
}

}  // namespace

std::string roc_plot(const TrainingData& data, const ScoredRows& scored) {
  constexpr double kSmallestStep = 0.004;
  ValueTally tally = tally_of_probabilities(data, scored);
  const std::vector<Threshold> thresholds = thresholds_of(tally);
  report::ChartSeries curve{.name = "model", .points = {{0, 0}}};
  for (const auto& [hits, false_alarms] : thresholds) {
    const report::ChartPoint point{false_alarms / thresholds.back().false_positives,
                                   hits / thresholds.back().true_positives};
    if (point.x + point.y >= std::min(2.0, curve.points.back().x + curve.points.back().y + kSmallestStep))
      curve.points.push_back(point);
  }
  return "<h2>ROC curve</h2>\n" +
         report::html_paragraphs(
             {fmt::format("The positive class is {}.", in_quotes(data.targets.classes[1]))}) +
         beside_diagonal(std::move(curve), "baseline", "false positive rate", "true positive rate");
}

std::string calibration_plot(const TrainingData& data, const ScoredRows& scored) {
  constexpr double kBins = 10;
  const auto rows = static_cast<double>(scored.rows.size());
  ValueTally tally = tally_of_probabilities(data, scored);
  report::ChartSeries curve{.name = "model"};
  double below = 0;
  double bin_end = rows / kBins;
  double in_bin = 0;
  report::ChartPoint sums;
  for (const ValueTally::Entry& entry : tally.entries()) {
    sums = {sums.x + entry.value * entry.rows, sums.y + entry.positives};
    in_bin += entry.rows;
    if (below + in_bin < std::min(bin_end, rows)) continue;
    curve.points.push_back({sums.x / in_bin, sums.y / in_bin});
    below += std::exchange(in_bin, 0);
    bin_end = (std::floor(below * kBins / rows) + 1) * rows / kBins;
    sums = {};
  }
  const std::vector<std::string>& classes = data.targets.classes;
  return "<h2>Calibration</h2>\n" +
         report::html_paragraphs(
             {fmt::format("Each point is a tenth of the held-out rows, by the probability of {}. Below the "
                          "line, that was too high.",
                          classes.size() == 2 ? in_quotes(classes[1]) : "their likeliest class")}) +
         beside_diagonal(std::move(curve), "calibrated", "mean probability",
                         "share of the rows in that class");
}

}  // namespace sprintnn
