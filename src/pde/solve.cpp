#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "matrix/ieee_mode.hpp"
#include "model/internals.hpp"
#include "pde/collocation.hpp"
#include "pde/pde_report.hpp"
#include "train/levenberg_marquardt.hpp"

namespace sprintnn {
namespace pde {
namespace {

constexpr int kIterationsPerCheck = 10;
constexpr double kConvergedBelow = 1e-3;
/// A solver that is on the right way is far below this score after so many iterations.
constexpr double kStuckAbove = 5e-3;
constexpr int kTrialIterations = 50;

void check_options(const PdeOptions& options) {
  if (options.seconds && !(*options.seconds > 0))
    fail<OptionError>("--time must be above 0, not {}", *options.seconds);
  if (options.iterations < 0) fail<OptionError>("--iterations must be 0 or more, not {}", options.iterations);
  if (options.execution.precision == Precision::bf16)
    fail<OptionError>("equations are solved in float64; drop --precision");
}

class Solver {
 public:
  using Vector = Collocation::Vector;

  Solver(const System& system, const PdeOptions& options) : system_(system), options_(options) {}

  PdeResult run() {
    for (const std::string& note : system_.notes) {
      if (options_.on_note) options_.on_note(note);
    }
    collocation_.start_fit(options_.execution, options_.iterations);
    best_ = collocation_.first_point();
    best_score_ = collocation_.draw_where_it_errs(best_).score;
    minimizer_.emplace(collocation_.fit(), after_adam(best_));
    try {
      check();
      iterate_until(kTrialIterations);
      if (const std::optional<int> time = system_.marching_input();
          time && best_score_ > kStuckAbove && may_iterate())
        march(*time);
      iterate_until(options_.iterations);
    } catch (const DivergenceError& error) {
      if (history_.empty()) throw;
      collocation_.sampler().lift_limits();
      if (options_.on_note)
        options_.on_note(fmt::format("Stopped with the best model so far, since {}", error.what()));
    }
    return finish();
  }

 private:
  [[nodiscard]] bool is_stopped() const { return options_.stop != nullptr && *options_.stop; }
  [[nodiscard]] bool must_stop() const {
    return is_stopped() || (options_.seconds && stopwatch_.seconds() >= *options_.seconds);
  }

  /// Cheap, noisy steps find the solution's rough shape, and pass the poor minima near the start.
  Vector after_adam(Vector point) {
    constexpr int kSteps = 1000;
    constexpr int kStepsAtOnce = 100;
    constexpr Index kRows = 256;
    constexpr double kPeakRate = 1e-2;
    AdamState state{std::move(point)};
    for (int done = 0; done < kSteps && !must_stop();) {
      std::array<double, kStepsAtOnce> rates{};
      for (double& rate : rates) rate = kPeakRate * std::sin(std::numbers::pi * ++done / (kSteps + 1));
      const std::vector<Index> batches = collocation_.draw_batches(kStepsAtOnce, kRows);
      collocation_.fit().bind(collocation_.sets());
      collocation_.fit().descend(state, batches, rates);
    }
    return std::move(state.point);
  }

  [[nodiscard]] bool may_iterate() const { return iterations_ < options_.iterations && !must_stop(); }

  void iterate() {
    minimizer_->iterate(collocation_.sets());
    ++iterations_;
    report_progress();
  }

  void iterate_until(int end) {
    while (iterations_ < end && may_iterate() && !has_stalled()) {
      for (int i = 0; i < kIterationsPerCheck && may_iterate(); ++i) iterate();
      check();
    }
  }

  /// Over a long time, a fit can settle on a trivial solution that has lost touch with the initial condition.
  /// So this starts again on a short time, and lengthens that whenever the residual has become small.
  void march(int time) {
    constexpr int kIterationsPerRound = 4;
    constexpr int kMostRounds = 8;
    constexpr double kFirstStep = 1.0 / 16;
    constexpr double kMetBelow = 2e-3;
    if (options_.on_note)
      options_.on_note("The residual is not falling, so the solver starts again and marches through time");
    collocation_.insist_on_conditions();
    minimizer_.emplace(collocation_.fit(), collocation_.first_point());
    double share = kFirstStep;
    double step = kFirstStep;
    while (share < 1 && may_iterate()) {
      collocation_.sampler().limit(time, share);
      int rounds = 0;
      while (collocation_.draw_where_it_errs(minimizer_->point()).score > kMetBelow &&
             rounds++ < kMostRounds) {
        for (int i = 0; i < kIterationsPerRound && may_iterate(); ++i) iterate();
      }
      step = rounds <= 2 ? 1.5 * step : std::max(kFirstStep, step / 1.5);
      share += step;
    }
    collocation_.sampler().lift_limits();
    scores_.clear();
    check();
  }

  void check() {
    const Vector& point = minimizer_->point();
    const Check now = collocation_.draw_where_it_errs(point);
    history_.push_back({iterations_, stopwatch_.seconds(), now.residual, now.relative_residual,
                        collocation_.unknowns_at(point)});
    if (now.score < best_score_) {
      best_score_ = now.score;
      best_ = point;
    }
    scores_.push_back(best_score_);
  }

  void report_progress() const {
    PdeProgress progress = history_.back();
    progress.iteration = iterations_;
    progress.seconds = stopwatch_.seconds();
    if (options_.on_progress) options_.on_progress(progress);
  }

  [[nodiscard]] bool has_stalled() const {
    // Rounding the weights to float32 would undo any further gain.
    constexpr double kLeastScore = 2e-7;
    constexpr std::size_t kChecks = 20;
    constexpr double kLeastGain = 0.85;
    return best_score_ < kLeastScore ||
           (scores_.size() > kChecks && best_score_ > kLeastGain * scores_[scores_.size() - 1 - kChecks]);
  }

  PdeResult finish() {
    const std::map<std::string, double> unknowns = collocation_.unknowns_at(best_);
    for (double& value : best_) value = static_cast<float>(value);
    const Check last = collocation_.draw_where_it_errs(best_);
    PdeResult result{.model = Internals::model(collocation_.model_at(best_)),
                     .residual = last.residual,
                     .relative_residual = last.relative_residual,
                     .converged = last.relative_residual < kConvergedBelow,
                     .residuals = {},
                     .unknowns = unknowns,
                     .iterations = iterations_,
                     .seconds = stopwatch_.seconds(),
                     .network = hidden_layers(system_.problem),
                     .stopped = is_stopped(),
                     .report = "",
                     .device = collocation_.device().name()};
    for (const auto& group : last.groups) std::ranges::copy(group, std::back_inserter(result.residuals));
    if (options_.report) result.report = pde_report(system_, collocation_, best_, result, history_);
    return result;
  }

  Collocation collocate() const {
    try {
      return {system_, options_.seed};
    } catch (const OptionError& error) {
      std::string_view mistake = error.what();
      if (mistake.starts_with(for_caller("--network"))) mistake.remove_prefix(mistake.find(' ') + 1);
      system_.refuse("'network'", mistake);
    }
  }

  const System& system_;
  const PdeOptions& options_;
  Stopwatch stopwatch_;
  Collocation collocation_ = collocate();
  std::optional<LevenbergMarquardt> minimizer_;
  int iterations_ = 0;
  Vector best_;
  double best_score_ = 0;
  /// The best so far, at each check.
  std::vector<double> scores_;
  std::vector<PdeProgress> history_;
};

}  // namespace
}  // namespace pde

PdeResult solve_pde(const PdeProblem& problem, const PdeOptions& options) {
  const ScopedIeeeMode mode;
  pde::check_options(options);
  return pde::Solver(pde::System(problem), options).run();
}

}  // namespace sprintnn
