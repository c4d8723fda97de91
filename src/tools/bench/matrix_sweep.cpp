#include "tools/bench/matrix_sweep.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <limits>
#include <thread>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"

namespace sprintnn::bench {
namespace {

/// OpenMP's and OpenBLAS's threads spin for a while after their work, which would slow the next contender.
void wait_for_spinning_threads() {
  constexpr auto kNap = std::chrono::milliseconds(10);
  constexpr int kMostNaps = 50;
  for (int nap = 0; nap < kMostNaps; ++nap) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(kNap);
    if (std::clock() - before < CLOCKS_PER_SEC / 1000) return;
  }
}

double median_phase(std::vector<MatrixPhases>& runs, double MatrixPhases::* phase) {
  std::ranges::sort(runs, {}, phase);
  return runs[runs.size() / 2].*phase;
}

/// One contender's course through the sizes of one operation.
template <class T>
class Entrant {
 public:
  Entrant(const Contender<T>& contender, MatrixOperation operation)
      : contender_(contender), operation_(operation) {}

  void run(const MatrixProblem<T>& problem, double budget, MatrixResults& results) {
    if (dropped_ || problem.operation() != operation_) return;
    if (const double expected = expected_seconds(problem.size(), problem.batch(), budget);
        expected > budget) {
      dropped_ = true;
      results.skip(fmt::format(
          "Skipped {}'s {} from size {}: one run would take about {:.2g} s, over the budget of {} s",
          contender_.name, operation_name(operation_), problem.size(), expected, budget));
      return;
    }
    results.add(last_ = time_contender(contender_, problem));
  }

  [[nodiscard]] bool dropped() const { return dropped_; }

 private:
  /// Smaller runs are mostly overhead, and foretell nothing.
  static constexpr Index kTrialSize = 256;

  [[nodiscard]] double extrapolated_seconds(Index size) const {
    return last_.seconds.total() * std::pow(static_cast<double>(size) / static_cast<double>(last_.size), 3);
  }

  double expected_seconds(Index size, Index batch, double budget) {
    if (size <= kTrialSize) return last_.seconds.total();
    if (last_.size < kTrialSize && size > 2 * last_.size)
      last_ = time_contender(contender_, {operation_, kTrialSize, batch});
    // A GPU is mostly overhead at larger sizes too, so cheap trials come before a verdict from afar.
    while (extrapolated_seconds(size) > budget && size > 2 * last_.size &&
           extrapolated_seconds(2 * last_.size) < budget / 16)
      last_ = time_contender(contender_, {operation_, 2 * last_.size, batch});
    return extrapolated_seconds(size);
  }

  const Contender<T>& contender_;
  MatrixOperation operation_;
  MatrixTiming last_;
  bool dropped_ = false;
};

template <class T>
void sweep_in_type(const MatrixSweep& sweep, MatrixResults& results) {
  constexpr std::array kOperations{MatrixOperation::multiply, MatrixOperation::invert};
  std::vector<Contender<T>> contenders;
  for (const std::string& name : sweep.contenders) {
    try {
      contenders.push_back(make_contender<T>(name, sweep.threads));
      results.legend.emplace_back(name, contenders.back().description);
      if (!contenders.back().warning.empty()) results.warn(contenders.back().warning);
    } catch (const DeviceError& error) {
      results.skip(fmt::format("Skipped {}: {}", name, error.what()));
    }
  }
  std::vector<Entrant<T>> entrants;
  for (const MatrixOperation operation : kOperations) {
    for (const Contender<T>& contender : contenders) entrants.emplace_back(contender, operation);
  }
  for (const Index size : sweep.sizes) {
    for (const MatrixOperation operation : kOperations) {
      if (std::ranges::all_of(entrants, &Entrant<T>::dropped)) return;
      const MatrixProblem<T> problem(operation, size, sweep.batch);
      for (Entrant<T>& entrant : entrants) entrant.run(problem, sweep.budget, results);
    }
  }
}

}  // namespace

template <class T>
MatrixTiming time_contender(const Contender<T>& contender, const MatrixProblem<T>& problem) {
  constexpr double kWarmUpSeconds = 0.03;
  constexpr double kTimedSeconds = 0.15;
  constexpr std::size_t kFewestRuns = 5;
  constexpr std::size_t kMostRuns = 200;
  MatrixTiming timing{problem.operation(), contender.name, problem.size()};
  timing.batch = problem.batch();
  std::vector<T> result(problem.batch() * problem.size() * problem.size());
  const auto run_for = [&](double seconds, std::size_t fewest) {
    std::vector<MatrixPhases> runs;
    for (const Stopwatch stopwatch;
         runs.size() < fewest || (stopwatch.seconds() < seconds && runs.size() < kMostRuns);) {
      // So that a run which does nothing cannot pass on the last one's result.
      std::ranges::fill(result, std::numeric_limits<T>::quiet_NaN());
      runs.push_back(contender.run(problem, result));
      const double error = problem.error_of(result);
      if (!(error <= problem.tolerance())) {
        fail<Error>(
            "{}'s {} of size {} is off by {:.2g}, where rounding explains {:.2g}, so no time is given",
            contender.name, operation_name(problem.operation()), problem.size(), error, problem.tolerance());
      }
      timing.error = std::max(timing.error, error);
    }
    return runs;
  };
  wait_for_spinning_threads();
  run_for(kWarmUpSeconds, 1);
  std::vector<MatrixPhases> runs = run_for(kTimedSeconds, kFewestRuns);
  timing.seconds = {median_phase(runs, &MatrixPhases::upload), median_phase(runs, &MatrixPhases::compute),
                    median_phase(runs, &MatrixPhases::download)};
  std::ranges::sort(runs, {}, &MatrixPhases::total);
  timing.spread =
      (runs[runs.size() * 3 / 4].total() - runs[runs.size() / 4].total()) / runs[runs.size() / 2].total();
  return timing;
}

template MatrixTiming time_contender(const Contender<float>&, const MatrixProblem<float>&);
template MatrixTiming time_contender(const Contender<double>&, const MatrixProblem<double>&);

void sweep_matrices(const MatrixSweep& sweep, MatrixResults& results) {
  (sweep.float64 ? sweep_in_type<double> : sweep_in_type<float>)(sweep, results);
}

}  // namespace sprintnn::bench
