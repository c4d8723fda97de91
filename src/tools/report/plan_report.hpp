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

struct MeasuredStep {
  std::string title;
  std::vector<std::string> layers;
  std::string device;
  Precision precision = Precision::fp32;
};

/// In microseconds, from the first task's start to the last one's end.
double length_of(const Timeline& timeline);

/// A page that compares the schedules and draws each one's timeline. `chosen` is the one that would be used.
std::string plan_report(const MeasuredStep& step, std::span<const MeasuredSchedule> schedules,
                        Schedule chosen);

}  // namespace sprintnn::report
