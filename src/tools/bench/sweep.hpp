#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace sprintnn::bench {

/// Two times within this share of each other are a tie, however steady their runs: the next sweep may swap
/// them.
constexpr double kLeastGain = 0.05;

/// What a sweep has found so far. It tells of each finding at once, so that an interruption loses none.
template <class Row>
struct SweepResults {
  std::vector<Row> rows = {};
  /// Each implementation that runs, and what it is.
  std::vector<std::pair<std::string, std::string>> legend = {};
  std::vector<std::string> skips = {};
  std::vector<std::string> warnings = {};
  std::function<void(const Row&)> on_row = [](const Row&) {};
  std::function<void(const std::string&)> on_message = [](const std::string&) {};

  void add(Row row) { on_row(rows.emplace_back(std::move(row))); }
  void skip(std::string reason) { on_message(skips.emplace_back(std::move(reason))); }
  void warn(std::string warning) { on_message(warnings.emplace_back(std::move(warning))); }
};

}  // namespace sprintnn::bench
