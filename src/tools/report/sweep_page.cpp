#include "tools/report/sweep_page.hpp"

#include <fmt/ranges.h>

#include "core/atomic_file.hpp"
#include "formats/html/html.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn::report {
namespace {

TextTable hardware_table() {
  TextTable table{{"Device", "What it is"}};
  for (const DeviceInfo& device : list_devices()) {
    if (device.name != "reference")
      table.push_back({device.name, (device.usable ? "" : "not available: ") + device.description});
  }
  return table;
}

}  // namespace

void write_sweep_results(const std::filesystem::path& folder, const TextTable& results) {
  std::string text;
  for (const auto& row : results) text += fmt::format("{}\n", fmt::join(row, ","));
  write_file(folder / "results.csv", text);
}

void write_sweep_page(const std::filesystem::path& folder, const SweepPage& page) {
  std::string body;
  for (const SweepSection& section : page.sections) {
    body += fmt::format("<h2>{}</h2>\n{}", escape(section.heading), html_paragraphs(section.paragraphs, "."));
    for (const auto& [name, chart] : section.charts) {
      body += "<p>" + inline_svg(chart) + "</p>\n";
      write_file(folder / (name + ".svg"), standalone_svg(chart));
    }
  }
  TextTable legend{{"Name", "What it is"}};
  for (const auto& [name, description] : page.legend) legend.push_back({name, description});
  static const TextTable hardware = hardware_table();
  body += "<h2>Implementations</h2>\n" + html_table(legend) + html_paragraphs(page.skips, ".") +
          "<h2>Hardware</h2>\n" + html_table(hardware) + "<details><summary>All results</summary>\n" +
          html_table(page.results) + "</details>\n";
  write_file(folder / "report.html", html_page(page.title, body));
}

std::string format_ratio(double ratio) { return fmt::format("{:.{}f}", ratio, ratio < 10 ? 2 : 0); }

}  // namespace sprintnn::report
