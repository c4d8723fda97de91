#pragma once

#include <cstdio>
#include <string_view>

#include "cli/terminal.hpp"

namespace sprintnn::cli {

/// One line that changes on a terminal. Elsewhere it prints a plain line for each new stage, after stage 0.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  void show(long long stage, std::string_view text) {
    if (!redraws_ && stage == stage_) return;
    stage_ = stage;
    clear();
    print_err("{}{}", text, redraws_ ? "" : "\n");
  }

 private:
  void clear() const {
    if (redraws_) std::fputs(kClearLine, stderr);
  }

  bool redraws_ = can_redraw_progress();
  long long stage_ = 0;
};

}  // namespace sprintnn::cli
