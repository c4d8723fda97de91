#pragma once

#include <span>
#include <string>

#include "backend/engine.hpp"

namespace sprintnn::report {

struct MeasuredSchedule {
  Plan plan;
  std::vector<std::string> notes;
  double microseconds = 0;  ///< For a step, without tracing.
  Timeline timeline;
};

/// A page that compares the schedules and draws each one's timeline. `chosen` is the one that would be used.
std::string plan_report(const std::string& title, const std::string& device,
                        std::span<const MeasuredSchedule> schedules, Schedule chosen);

}  // namespace sprintnn::report
