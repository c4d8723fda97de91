// The options that belong to one optimiser or rate schedule, and those that end a training early.
#pragma once

#include <string>

#include "data/table.hpp"
#include "step/optimizer_schedule.hpp"

namespace sprintnn {

/// scikit-learn's.
constexpr double kUsualTolerance = 1e-4;
constexpr int kUsualPatience = 10;

/// Throws `OptionError` for such an option that is wrong, or would have no effect.
void check_solver_options(const TrainOptions& options);

/// For messages about one of the two that take all the rows in each step.
inline std::string_view title_of(Optimizer optimizer) {
  return optimizer == Optimizer::lm ? "Levenberg-Marquardt" : "L-BFGS";
}

enum class Purpose { train, fine_tune, search };

/// The usual defaults are for small batches and dropout. Under L-BFGS or Levenberg-Marquardt, this fills in
/// their own instead. A table with derivatives gets the latter.
TrainOptions with_solver_defaults(TrainOptions options, const Table& table, Purpose purpose);

/// Adds those options to the schedule of a job on so many `rows`.
void apply_solver_options(OptimizerSchedule& schedule, const TrainOptions& options, Index rows, Index batch);

/// For a checkpoint's fingerprint. It is empty if all have their defaults, as in the first release.
std::string solver_fingerprint(const OptimizerSchedule& schedule);

}  // namespace sprintnn
