#include "formats/html/chart.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "formats/html/chart_scale.hpp"

namespace sprintnn::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> labels_for(const ChartAxis& axis, const std::vector<double>& values) {
  const ChartScale scale(axis, values, 0, 100);
  std::vector<std::string> labels;
  for (const auto& tick : scale.ticks()) labels.push_back(tick.label);
  return labels;
}

TEST(Chart, LabelsRoundNumbersThatCoverTheData) {
  EXPECT_THAT(labels_for({}, {-0.13, 0.29}), ElementsAre("-0.2", "-0.1", "0", "0.1", "0.2", "0.3"));
  EXPECT_THAT(labels_for({.logarithmic = true}, {100, 1400}),
              ElementsAre("100", "200", "500", "1000", "2000"));
  EXPECT_THAT(labels_for({.logarithmic = true}, {1e-6, 0.01}),
              ElementsAre("1e-6", "1e-5", "0.0001", "0.001", "0.01"));
}

TEST(Chart, PlacesValuesAlongTheAxis) {
  EXPECT_NEAR(ChartScale({}, {0, 8}, 100, 20).pixel(2), 80, 1e-9);
  EXPECT_NEAR(ChartScale({.logarithmic = true}, {1, 100}, 0, 50).pixel(10), 25, 1e-9);
}

TEST(Chart, KeepsMarkupAsText) {
  const std::string markup = "<script>";
  const std::string svg = standalone_svg(
      {.title = markup, .x = {.label = markup}, .y = {.label = markup}, .series = {{.name = markup}}});
  EXPECT_THAT(svg, Not(HasSubstr(markup)));
  EXPECT_THAT(svg, HasSubstr(">&#60;script&#62;</text>"));
}

TEST(Chart, LeavesOutWhatItCannotShow) {
  using enum ChartSeries::Style;
  for (const auto style : {line, dashed, scatter}) {
    for (const bool logarithmic : {false, true}) {
      const std::string svg = inline_svg({.y = {.logarithmic = logarithmic},
                                          .series = {{"", {{1, 0}, {2, NAN}, {INFINITY, 1}}, style}, {}}});
      EXPECT_THAT(svg, Not(HasSubstr("nan")));
      EXPECT_THAT(svg, Not(HasSubstr("inf")));
    }
  }
}

}  // namespace
}  // namespace sprintnn::report
