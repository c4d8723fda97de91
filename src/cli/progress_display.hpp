#pragma once

#include "core/stopwatch.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn::cli {

/// Shows training on stderr: a bar on a terminal, and otherwise about ten plain lines.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void show(const Progress& progress);
  /// So that a note, a result or an error starts on a clean line.
  void clear_bar() const;

 private:
  void draw_bar(const Progress& progress);

  bool terminal_;
  Stopwatch stopwatch_;
  /// Time left is judged from the first report on, so that start-up does not count.
  std::optional<std::pair<double, std::size_t>> first_report_;
  double last_drawn_ = 0;
  long long next_line_ = 1;
  long long members_done_ = 0;
  bool refitting_ = false;
  /// Of the network that started last, since several may train at once.
  Progress latest_;
};

}  // namespace sprintnn::cli
