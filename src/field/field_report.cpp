#include "field/field_report.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/names.hpp"
#include "field/render.hpp"
#include "formats/html/chart.hpp"
#include "formats/html/html.hpp"
#include "formats/picture/png_writer.hpp"
#include "model/internals.hpp"

namespace sprintnn {
namespace {

constexpr unsigned kLongestShownSide = 1024;

std::string figure_of(const std::string& caption, const FieldPictures& pictures,
                      std::span<const double> values, double black, double white) {
  std::vector<std::uint8_t> pixels;
  pixels.reserve(values.size());
  for (const double value : values) pixels.push_back(shade_of(value, black, white));
  return report::html_picture(encode_png(pixels, pictures.width, pictures.height), caption);
}

std::string comparison_of(const StoredField& field, const FieldPictures& pictures) {
  std::vector<double> errors(pictures.fit.size() / pictures.channels);
  for (std::size_t i = 0; i < pictures.fit.size(); ++i) {
    double& error = errors[i / pictures.channels];
    error = std::max(error, std::abs(pictures.fit[i] - pictures.original[i]));
  }
  // A few outliers would otherwise leave the rest black.
  std::vector<double> sorted = errors;
  const auto bright = sorted.begin() + std::ssize(sorted) * 999 / 1000;
  std::ranges::nth_element(sorted, bright);
  const auto& [sides, black, white] = field.format;
  return fmt::format(
      "<div class=\"pictures\">\n{}{}{}</div>\n",
      figure_of("The original", pictures, pictures.original, black, white),
      figure_of("The fit", pictures, pictures.fit, black, white),
      figure_of(fmt::format("The error; white is {:.2g} or more", *bright), pictures, errors, 0, *bright));
}

}  // namespace

FieldPictures::FieldPictures(const StoredField& field)
    : stored(field),
      step(ceil_div(std::max(field.lattice.sides[0], field.lattice.sides[1]), kLongestShownSide)),
      width(static_cast<int>(ceil_div(field.lattice.sides[0], step))),
      height(static_cast<int>(ceil_div(field.lattice.sides[1], step))),
      channels(field.lattice.channels >= 3 ? 3 : 1) {}

void FieldPictures::add(Index cell, std::span<const double> predicted) {
  const Lattice& lattice = stored.lattice;
  if (lattice.along(cell, 2) != lattice.sides[2] / 2 || lattice.along(cell, 1) % step != 0 ||
      lattice.along(cell, 0) % step != 0)
    return;
  for (int channel = 0; channel < channels; ++channel) {
    original.push_back(stored.value(cell, channel));
    fit.push_back(predicted[channel]);
  }
}

std::string field_report(const StoredField& field, const FieldResult& result, const FieldPictures& pictures,
                         std::span<const FieldProgress> history) {
  const Lattice& lattice = field.lattice;
  std::string body = report::html_table(
      {{"PSNR", "Cells", "Values", "Parameters", "Steps", "Batch", "Seconds", "Device"},
       {fmt::format("{:.2f} dB", result.psnr), fmt::format("{}", fmt::join(field.format.sides, " × ")),
        std::to_string(lattice.cells() * lattice.channels),
        std::to_string(Internals::fitted(result.model).members.front().parameters.size()),
        std::to_string(result.steps), std::to_string(result.batch), fmt::format("{:.1f}", result.seconds),
        fmt::format("{}, {}", result.device, name_of(result.precision))}});
  std::vector<std::string> remarks{"The network is " + result.network};
  if (lattice.axes > 2) remarks.emplace_back("The pictures are of the middle slice along z");
  if (pictures.step > 1) remarks.push_back(fmt::format("They show one cell in {0} × {0}", pictures.step));
  if (pictures.channels < lattice.channels)
    remarks.push_back(
        fmt::format("They show the first {} of {} channels", pictures.channels, lattice.channels));
  body += report::html_paragraphs(remarks, ".") + comparison_of(field, pictures);
  report::Chart chart{.title = "PSNR of the training batches", .x = {"Step"}, .y = {"dB"}, .series = {{}}};
  for (const FieldProgress& progress : history)
    chart.series.front().points.push_back({static_cast<double>(progress.steps_done), progress.psnr});
  return report::html_page("A field of " + std::filesystem::path(field.source).filename().string(),
                           body + report::inline_svg(chart));
}

}  // namespace sprintnn
