#include "train/solver_options.hpp"

#include <cfloat>
#include <cmath>
#include <limits>

#include "core/fail.hpp"

namespace sprintnn {
namespace {

/// The first step that a line search tries.
constexpr double kLbfgsRate = 1;

void require_at_least(const char* flag, std::optional<double> value, double least) {
  if (value && !(*value >= least && *value <= FLT_MAX))
    fail<OptionError>("{} must be {:g} or more, and finite, not {}", flag, least, *value);
}

void check_lbfgs_options(const TrainOptions& options) {
  const TrainOptions usual;
  if (options.learning_rate.value_or(kLbfgsRate) != kLbfgsRate)
    fail<OptionError>("L-BFGS finds the length of each step itself; drop --lr");
  if (options.rate_schedule != usual.rate_schedule)
    fail<OptionError>("L-BFGS finds the length of each step itself; drop --lr-schedule");
  if (options.momentum != usual.momentum) fail<OptionError>("L-BFGS has no momentum; drop --momentum");
  if (options.execution.precision == Precision::bf16)
    fail<OptionError>("L-BFGS needs the gradients of fp32; drop --precision");
  if (!options.checkpoint.empty())
    fail<OptionError>("a checkpoint cannot hold the state of L-BFGS; drop --checkpoint, or use Adam");
}

}  // namespace

void check_solver_options(const TrainOptions& options) {
  require_at_least("--tolerance", options.tolerance, 0);
  require_at_least("--patience", options.patience, 1);
  require_at_least("--max-evaluations", options.max_evaluations, 1);
  require_at_least("--lr-power", options.rate_power, 0);
  // A weight that has had no gradient would move by 0 / 0.
  require_at_least("--epsilon", options.epsilon, FLT_MIN);
  if (const double decay = options.second_decay.value_or(0); !(decay >= 0 && static_cast<float>(decay) < 1))
    fail<OptionError>("--second-decay must be at least 0 and below 1, not {}", decay);
  if ((options.second_decay || options.epsilon) && !is_adam(options.optimizer))
    fail<OptionError>("--second-decay and --epsilon are for Adam and AdamW; drop them");
  if (options.rate_power && options.rate_schedule != RateSchedule::invscaling)
    fail<OptionError>("--lr-power is for --lr-schedule invscaling; give that, or drop it");
  if (options.optimizer == Optimizer::lbfgs) return check_lbfgs_options(options);
  if (options.max_evaluations) fail<OptionError>("--max-evaluations is for L-BFGS; drop it");
}

TrainOptions with_lbfgs_defaults(TrainOptions options, const Table& table, Purpose purpose) {
  // scikit-learn's.
  constexpr int kUnits = 100;
  constexpr int kIterations = 200;
  if (options.optimizer != Optimizer::lbfgs) return options;
  options.learning_rate = options.learning_rate.value_or(kLbfgsRate);
  options.batch = options.batch.value_or(std::numeric_limits<int>::max());
  if (*options.batch < table.rows) fail<OptionError>("L-BFGS takes all the rows in each step; drop --batch");
  options.epochs = options.epochs.value_or(kIterations);
  options.shift = options.shift.value_or(0);
  if (options.execution.precision == Precision::automatic) options.execution.precision = Precision::fp32;
  if (purpose != Purpose::fine_tune && options.network.empty()) {
    options.dropout = options.dropout.value_or(0);
    if (purpose == Purpose::train && options.hidden.empty()) options.hidden = {kUnits};
  }
  const bool needs_held_out_rows = purpose == Purpose::search || options.read_validation ||
                                   table.roles.split_by != SplitBy::chance || options.members > 1 ||
                                   options.metric != Metric::automatic;
  if (!needs_held_out_rows) options.validation = options.validation.value_or(0);
  return options;
}

void apply_solver_options(OptimizerSchedule& schedule, const TrainOptions& options, Index rows, Index batch) {
  schedule.second_decay = options.second_decay.value_or(schedule.second_decay);
  schedule.epsilon = options.epsilon.value_or(schedule.epsilon);
  schedule.rate_power = options.rate_power.value_or(schedule.rate_power);
  schedule.epoch_steps = ceil_div(rows, batch);
  schedule.epoch_rows = rows;
  schedule.tolerance = options.tolerance;
  schedule.patience = options.patience;
  schedule.max_evaluations = options.max_evaluations;
}

std::string solver_fingerprint(const OptimizerSchedule& schedule) {
  const auto text_of = [](const OptimizerSchedule& of) {
    return fmt::format("{} {} {} {} {}", of.second_decay, of.epsilon, of.rate_power,
                       of.tolerance.value_or(-1), of.patience.value_or(-1));
  };
  return text_of(schedule) == text_of({}) ? "" : text_of(schedule);
}

}  // namespace sprintnn
