// The flags of `train` and `search` that belong to one optimiser or rate schedule, or end a training early.
#pragma once

#include <vector>

#include "cli/command.hpp"

namespace sprintnn::cli {

inline std::vector<Flag> solver_flags(TrainOptions& train) {
  return {
      option("--tolerance", "X",
             "Stop once epochs gain less than this, or lbfgs's gradient is below it (default: run every "
             "epoch; 0.0001 for lbfgs)",
             train.tolerance),
      option("--patience", "N", "Such epochs to allow in a row (default: 10)", train.patience),
      option("--max-evaluations", "N", "Of the loss, by lbfgs (default: no limit)", train.max_evaluations),
      option("--lr-power", "X", "invscaling divides the rate by the rows seen to this power (default: 0.5)",
             train.rate_power),
      option("--second-decay", "SHARE", "Adam's second decay rate (default: 0.999)", train.second_decay),
      option("--epsilon", "X", "Adam's epsilon (default: 1e-8)", train.epsilon)};
}

}  // namespace sprintnn::cli
