// --threshold and --interval, for the commands that take a model.
#pragma once

#include <optional>

#include "cli/command.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn::cli {

struct DecisionFlags {
  std::optional<double> threshold;
  std::optional<double> interval;

  void add_to(Command& command) {
    command.add(
        {option("--threshold", "P",
                "Predict the second of two classes, or each label, from this probability up", threshold),
         option("--interval", "SHARE",
                "Give each number an interval that holds this share of the targets, such as 0.9", interval)});
  }

  [[nodiscard]] Model applied_to(Model model) const {
    if (threshold) model = model.with_threshold(*threshold);
    return interval ? model.with_interval(*interval) : model;
  }
};

}  // namespace sprintnn::cli
