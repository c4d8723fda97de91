#include "tools/report/divergence_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/html/chart.hpp"
#include "formats/html/html.hpp"
#include "tools/report/divergence_text.hpp"

namespace sprintnn::report {
namespace {

using divergence::Tail;

constexpr std::size_t kSitesInReport = 12;
constexpr std::size_t kRowsInRanking = 100;
constexpr int kCurvePoints = 80;
constexpr Index kMostWindowPoints = 600;
constexpr int kHalfChartWidth = 490;
constexpr int kSiteChartHeight = 300;

/// What the axes call the observable.
struct TailUnits {
  const char* term;
  const char* sum;
  const char* window;
};
constexpr TailUnits kTraceUnits{"Wasted sectors a request", "Wasted sectors in a window", "Window"};
constexpr TailUnits kGatherUnits{"Sectors a row", "Sectors in a batch", "Batch"};

std::vector<ChartPoint> sample_curve(double first, double last, const std::function<double(double)>& height) {
  std::vector<ChartPoint> points;
  for (int i = 0; i <= kCurvePoints; ++i) {
    const double x = std::lerp(first, last, static_cast<double>(i) / kCurvePoints);
    points.push_back({x, height(x)});
  }
  return points;
}

Chart rate_chart(const Tail& tail, const TailUnits& units) {
  const auto rate = [&](double level) { return rate_at(tail.per_term, level); };
  const double trusted = trusted_level(tail.per_term);
  const double threshold = tail.threshold.level / static_cast<double>(tail.window);
  Chart chart{.title = "Rate function",
              .x = {.label = units.term},
              .y = {.label = "Rate"},
              .series = {{tail.block > 0 ? "Trusted range" : "Exact",
                          sample_curve(tail.per_term.mean, trusted, rate)},
                         {"Threshold", {{threshold, rate(threshold)}}, ChartSeries::Style::scatter}},
              .width = kHalfChartWidth,
              .height = kSiteChartHeight};
  if (threshold > trusted)
    chart.series.push_back(
        {"Lower bound", sample_curve(trusted, threshold, rate), ChartSeries::Style::dashed, 0});
  return chart;
}

Chart tail_chart(const Tail& tail, const TailUnits& units, double alpha) {
  std::vector<double> sums = tail.sums;
  std::ranges::sort(sums);
  const auto windows = static_cast<double>(sums.size());
  const auto observed = [&](double level) {
    return static_cast<double>(sums.end() - std::ranges::lower_bound(sums, level)) / windows;
  };
  const double least = std::min(alpha, 1 / windows) / 10;
  const auto bound = [&](double level) { return std::exp(-rate_at(tail.per_window, level)); };
  const double first = std::min(sums[sums.size() / 10], tail.per_window.mean);
  return {.title = "Tail against its bound",
          .x = {.label = units.sum},
          .y = {.label = "Share at or above", .logarithmic = true, .max = 1},
          .series = {{"Bound", sample_curve(first, threshold_of(tail.per_window, least).level, bound)},
                     {"Threshold", {{tail.threshold.level, alpha}}, ChartSeries::Style::scatter},
                     {"Observed", sample_curve(first, sums.back(), observed)}},
          .width = kHalfChartWidth,
          .height = kSiteChartHeight};
}

/// A long trace is drawn as the largest window of each stretch, so no flagged stretch is lost.
Chart window_chart(const Tail& tail, const TailUnits& units) {
  const Index windows = std::ssize(tail.sums);
  const Index stretch = ceil_div(windows, kMostWindowPoints);
  const double level = tail.threshold.level;
  ChartSeries sums{stretch > 1 ? fmt::format("Largest of every {}", stretch) : "Observed"};
  ChartSeries flagged{.name = "Flagged", .style = ChartSeries::Style::scatter, .colour = 3};
  for (Index first = 0; first < windows; first += stretch) {
    const auto largest =
        std::max_element(tail.sums.begin() + first, tail.sums.begin() + std::min(first + stretch, windows));
    sums.points.push_back({static_cast<double>(largest - tail.sums.begin()), *largest});
    if (*largest > level) flagged.points.push_back(sums.points.back());
  }
  Chart chart{.title = "In order",
              .x = {.label = units.window},
              .y = {.label = units.sum},
              .series = {sums,
                         {"Threshold",
                          {{0, level}, {static_cast<double>(windows - 1), level}},
                          ChartSeries::Style::dashed}},
              .width = 2 * kHalfChartWidth,
              .height = kSiteChartHeight};
  if (!flagged.points.empty()) chart.series.push_back(flagged);
  return chart;
}

std::string site_section(const divergence::Finding& finding, double alpha) {
  std::string html = html_paragraphs(describe_site(finding));
  if (finding.mapping) html += html_table(candidate_table(*finding.mapping));
  if (!finding.tail) return html;
  const Tail& tail = *finding.tail;
  const TailUnits& units = finding.mapping ? kGatherUnits : kTraceUnits;
  if (tail.per_term.largest > tail.per_term.mean) {
    html += fmt::format("<div style=\"display: grid; grid-template-columns: 1fr 1fr\">{}{}</div>\n",
                        inline_svg(rate_chart(tail, units)), inline_svg(tail_chart(tail, units, alpha)));
  }
  if (!finding.regular || !tail.flagged.empty()) html += inline_svg(window_chart(tail, units));
  return html;
}

TextTable ranking_table(const divergence::Analysis& analysis) {
  TextTable table{{"", "site", "class", "requests", "sectors", "ideal", "wasted", "flagged"}};
  for (const divergence::Finding& finding : analysis.findings) {
    if (table.size() > kRowsInRanking) break;
    const divergence::Counts& counts = finding.counts;
    table.push_back({std::to_string(table.size()), site_title(finding),
                     finding.regular ? "regular" : "irregular", std::to_string(counts.requests),
                     std::to_string(counts.sectors), std::to_string(counts.ideal),
                     std::to_string(counts.wasted()),
                     finding.tail ? std::to_string(finding.tail->flagged.size()) : "not tested"});
  }
  return table;
}

}  // namespace

std::string divergence_report(std::string_view title, std::string_view introduction,
                              const divergence::Analysis& analysis) {
  std::string body = html_paragraphs({std::string(introduction)}) + html_table(totals_table(analysis)) +
                     html_paragraphs(conclusions(analysis)) + "<h2>Sites by wasted sectors</h2>\n" +
                     html_table(ranking_table(analysis));
  for (const divergence::Finding* finding : notable_sites(analysis, kSitesInReport)) {
    body += fmt::format("<h2>{}. {}</h2>\n{}", finding - analysis.findings.data() + 1,
                        escape(site_title(*finding)), site_section(*finding, analysis.alpha));
  }
  return html_page(title, body);
}

}  // namespace sprintnn::report
