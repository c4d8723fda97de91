#include "pde/pde_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "formats/html/chart.hpp"
#include "formats/html/html.hpp"
#include "formats/picture/png_writer.hpp"

namespace sprintnn::pde {
namespace {

constexpr int kPlotSide = 320;

/// Along the one input, or row after row of a picture of the first two, with any others at their middle.
std::vector<double> plotted_points(const System& system) {
  const int count = system.inputs() == 1 ? kPlotSide : kPlotSide * kPlotSide;
  std::vector<double> points;
  for (int point = 0; point < count; ++point) {
    const std::array places{point % kPlotSide, kPlotSide - 1 - point / kPlotSide};
    for (int input = 0; const auto& [name, low, high] : system.problem.inputs) {
      points.push_back(std::lerp(low, high, input < 2 ? (places.at(input) + 0.5) / kPlotSide : 0.5));
      ++input;
    }
  }
  return points;
}

/// One of the interleaved columns, and NaN outside the domain.
std::vector<double> column_inside(std::span<const double> values, std::size_t column,
                                  std::span<const double> inside) {
  std::vector<double> own(inside.size());
  for (std::size_t i = 0; i < own.size(); ++i)
    own[i] = inside[i] != 0 ? values[i * (values.size() / own.size()) + column] : NAN;
  return own;
}

std::string heat_map(std::span<const double> values, const std::string& name, bool around_zero) {
  using Colour = std::array<double, 3>;
  constexpr Colour kBlue{33, 90, 172};
  constexpr Colour kWhite{247, 247, 247};
  constexpr Colour kRed{190, 30, 40};
  std::vector<double> sorted;
  std::ranges::copy_if(values, std::back_inserter(sorted), [](double value) { return std::isfinite(value); });
  if (sorted.empty()) return "";
  std::ranges::sort(sorted);
  // A residual's few peaks would otherwise leave the rest white.
  const double reach =
      std::max(std::abs(sorted[sorted.size() / 200]), std::abs(sorted[sorted.size() * 199 / 200]));
  const double low = around_zero ? -reach : sorted.front();
  const double high = around_zero ? reach : sorted.back();
  std::vector<std::uint8_t> pixels;
  for (const double value : values) {
    const bool shown = std::isfinite(value);
    const double place =
        shown && high > low ? std::clamp(2 * (value - low) / (high - low) - 1, -1.0, 1.0) : 0;
    for (std::size_t i = 0; i < kWhite.size(); ++i)
      pixels.push_back(
          static_cast<std::uint8_t>(std::lerp(kWhite[i], (place < 0 ? kBlue : kRed)[i], std::abs(place))));
    pixels.push_back(shown ? 255 : 0);
  }
  return report::html_picture(encode_png(pixels, kPlotSide, kPlotSide),
                              fmt::format("{}; blue is {:.3g} and red {:.3g}", name, low, high));
}

std::string plots_of(const System& system, std::span<const double> points, std::span<const double> values,
                     std::span<const std::string> names, bool residuals) {
  const std::vector<double> inside = values_at(system.inside, points, system.inputs());
  report::Chart chart{.title = residuals ? "The equations' residuals" : "The solution",
                      .x = {system.problem.inputs[0].name}};
  std::string pictures;
  for (std::size_t column = 0; column < names.size(); ++column) {
    const std::vector<double> own = column_inside(values, column, inside);
    if (system.inputs() > 1) {
      pictures += heat_map(own, (residuals ? "The residual of " : "") + names[column], residuals);
      continue;
    }
    report::ChartSeries& series = chart.series.emplace_back(report::ChartSeries{printable(names[column])});
    for (std::size_t i = 0; i < own.size(); ++i) series.points.push_back({points[i], own[i]});
  }
  return system.inputs() > 1 ? pictures : report::inline_svg(chart);
}

std::string axes_of(const PdeProblem& problem) {
  std::string text = "In the pictures";
  for (std::size_t input = 0; input < problem.inputs.size(); ++input) {
    const auto& [name, low, high] = problem.inputs[input];
    text += input < 2 ? fmt::format(", {} runs {} from {:g} to {:g}", name,
                                    input == 0 ? "to the right" : "upwards", low, high)
                      : fmt::format(", {} is {:g}", name, (low + high) / 2);
  }
  return text;
}

}  // namespace

std::string verdict_on(const PdeResult& result) {
  if (result.converged)
    return fmt::format("Converged: no relative residual is above {:.1e}", result.relative_residual);
  const auto worst =
      std::ranges::find(result.residuals, result.relative_residual, &PdeResult::Residual::relative);
  return fmt::format(
      "Not converged, so do not rely on this model: the relative residual of {} is {:.1e}, and should be "
      "below "
      "0.001. Allow more time, give a larger network, or check that the conditions agree with each other",
      in_quotes(worst->name), worst->relative);
}

std::string pde_report(const System& system, Collocation& collocation, const Collocation::Vector& point,
                       const PdeResult& result, std::span<const PdeProgress> history) {
  std::vector<std::string> remarks{
      verdict_on(result),
      fmt::format("It took {} and {:.1f} s, with the network {}", count_of(result.iterations, "iteration"),
                  result.seconds, result.network)};
  for (const auto& [name, value] : result.unknowns)
    remarks.push_back(fmt::format("The unknown {} is {:.6g}", name, value));
  if (system.inputs() > 1) remarks.push_back(axes_of(system.problem));
  const std::vector<double> points = plotted_points(system);
  std::string plots =
      plots_of(system, points, collocation.outputs_at(point, points), system.problem.outputs, false);
  plots +=
      plots_of(system, points, collocation.residuals_at(point, points), system.groups.front().names, true);
  if (system.inputs() > 1) plots = "<div class=\"pictures\">\n" + plots + "</div>\n";
  report::TextTable table{{"Residual on fresh points", "Root mean square", "Relative"}};
  for (const auto& [name, absolute, relative] : result.residuals)
    table.push_back({name, fmt::format("{:.2e}", absolute), fmt::format("{:.2e}", relative)});
  report::Chart chart{
      .title = "Convergence", .x = {"Iteration"}, .y = {"Largest relative residual", true}, .series = {{}}};
  for (const PdeProgress& progress : history)
    chart.series.front().points.push_back(
        {static_cast<double>(progress.iteration), progress.relative_residual});
  return report::html_page(
      "The solution of " + std::filesystem::path(system.problem.source).filename().string(),
      report::html_paragraphs(remarks, ".") + plots + report::html_table(table) + report::inline_svg(chart));
}

}  // namespace sprintnn::pde
