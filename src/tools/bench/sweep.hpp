#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace sprintnn::bench {

/// What a sweep has found so far. It tells of each finding at once, so that an interruption loses none.
template <class Row>
struct SweepResults {
  std::vector<Row> rows = {};
  /// Each implementation that runs, and what it is.
  std::vector<std::pair<std::string, std::string>> legend = {};
  std::vector<std::string> skips = {};
  std::function<void(const Row&)> on_row = [](const Row&) {};
  std::function<void(const std::string&)> on_skip = [](const std::string&) {};

  void add(Row row) { on_row(rows.emplace_back(std::move(row))); }
  void skip(std::string reason) { on_skip(skips.emplace_back(std::move(reason))); }
};

}  // namespace sprintnn::bench
