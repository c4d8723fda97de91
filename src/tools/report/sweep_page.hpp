// The files that a benchmark's sweep leaves in its folder.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "formats/html/chart.hpp"
#include "formats/html/text_table.hpp"

namespace sprintnn::report {

struct SweepSection {
  std::string heading;
  std::vector<std::string> paragraphs = {};
  /// Each with its file's name, less the extension.
  std::vector<std::pair<std::string, Chart>> charts = {};
};

struct SweepPage {
  std::string title;
  std::vector<SweepSection> sections = {};
  std::vector<std::pair<std::string, std::string>> legend = {};
  std::vector<std::string> skips = {};
  TextTable results = {};
};

/// Writes results.csv.
void write_sweep_results(const std::filesystem::path& folder, const TextTable& results);

/// Writes report.html, which ends with this machine's hardware, and each chart as a file of its own.
void write_sweep_page(const std::filesystem::path& folder, const SweepPage& page);

/// Such as "1.45", "27" or "2379".
std::string format_ratio(double ratio);

}  // namespace sprintnn::report
