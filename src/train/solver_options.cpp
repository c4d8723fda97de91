#include "train/solver_options.hpp"

#include <algorithm>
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

void check_full_batch_options(const TrainOptions& options) {
  const TrainOptions usual;
  const std::string_view solver = title_of(options.optimizer);
  if (options.learning_rate.value_or(kLbfgsRate) != kLbfgsRate)
    fail<OptionError>("{} finds the length of each step itself; drop --lr", solver);
  if (options.rate_schedule != usual.rate_schedule)
    fail<OptionError>("{} finds the length of each step itself; drop --lr-schedule", solver);
  if (options.momentum != usual.momentum) fail<OptionError>("{} has no momentum; drop --momentum", solver);
  if (options.execution.precision == Precision::bf16)
    fail<OptionError>("{} needs the gradients of fp32; drop --precision", solver);
  if (!options.checkpoint.empty())
    fail<OptionError>("a checkpoint cannot hold the state of {}; drop --checkpoint, or use Adam", solver);
}

void fill_in_lm_defaults(TrainOptions& options, const Table& table, Purpose purpose) {
  constexpr int kIterations = 1000;
  constexpr int kPatience = 30;
  constexpr double kTolerance = 1e-3;
  // With fewer, a score would say too little; with 200 or more, the usual share is held out.
  constexpr Index kFewestToValidate = 50;
  if (purpose == Purpose::search)
    fail<OptionError>("a search tries networks that are too large for Levenberg-Marquardt; use train");
  if (options.task == Task::automatic && options.loss == Loss::automatic &&
      std::ranges::none_of(table.targets, [](const TargetColumn& target) {
        return target.numbers.empty() || target.kind == TargetKind::classes;
      }))
    options.task = Task::regress;
  options.epochs = options.epochs.value_or(kIterations);
  options.patience = options.patience.value_or(kPatience);
  options.tolerance = options.tolerance.value_or(kTolerance);
  if (!options.validation && !options.read_validation && table.roles.split_by == SplitBy::chance &&
      options.members.value_or(1) == 1 && table.rows >= kFewestToValidate && table.rows < 200)
    options.validation = 0.15;
  if (purpose == Purpose::fine_tune || !options.network.empty()) return;
  const Index residuals = table.rows * (std::ssize(table.targets) + std::ssize(table.derivatives));
  if (options.hidden.empty()) options.hidden.assign(2, residuals < 2000 ? 16 : residuals < 10000 ? 24 : 32);
  options.activation = options.activation.value_or(Activation::tanh);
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
  if (is_full_batch(options.optimizer)) check_full_batch_options(options);
  if (options.max_evaluations && options.optimizer != Optimizer::lbfgs)
    fail<OptionError>("--max-evaluations is for L-BFGS; drop it");
}

TrainOptions with_solver_defaults(TrainOptions options, const Table& table, Purpose purpose) {
  // scikit-learn's.
  constexpr int kUnits = 100;
  constexpr int kIterations = 200;
  if (!table.derivatives.empty() && options.optimizer != Optimizer::lm) {
    if (options.optimizer != TrainOptions().optimizer)
      fail<OptionError>("derivatives are fitted by Levenberg-Marquardt; drop --optimizer");
    options.optimizer = Optimizer::lm;
  }
  if (!is_full_batch(options.optimizer)) return options;
  if (options.optimizer == Optimizer::lm) fill_in_lm_defaults(options, table, purpose);
  options.learning_rate = options.learning_rate.value_or(kLbfgsRate);
  options.batch = options.batch.value_or(std::numeric_limits<int>::max());
  if (*options.batch < table.rows)
    fail<OptionError>("{} takes all the rows in each step; drop --batch", title_of(options.optimizer));
  options.epochs = options.epochs.value_or(kIterations);
  options.shift = options.shift.value_or(0);
  if (options.execution.precision == Precision::automatic) options.execution.precision = Precision::fp32;
  if (purpose != Purpose::fine_tune && options.network.empty()) {
    options.dropout = options.dropout.value_or(0);
    if (purpose == Purpose::train && options.hidden.empty()) options.hidden = {kUnits};
  }
  const bool needs_held_out_rows = options.optimizer == Optimizer::lm || purpose == Purpose::search ||
                                   options.read_validation || table.roles.split_by != SplitBy::chance ||
                                   options.members > 1 || options.metric != Metric::automatic;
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
