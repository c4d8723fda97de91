#include "train/member_pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <mutex>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "train/division.hpp"
#include "train/member_run.hpp"

namespace sprintnn {
namespace {

/// More members in one engine would gain nothing, and none of them would finish early.
constexpr std::size_t kMostInEngine = 256;
/// Each engine that is under way has its own copy of the inputs on the GPU.
constexpr double kMostCopiedBytes = 4e9;

class MemberPool {
 public:
  MemberPool(const TrainingData& data, std::span<const MemberJob> jobs, const PoolOptions& options,
             Journal& journal)
      : data_(data),
        jobs_(jobs),
        options_(options),
        journal_(journal),
        device_(options.device),
        dealt_to_(device_.ranks == nullptr ? joined_ranks() : nullptr) {
    const std::vector<int> owners = deal_jobs(jobs, dealt_to_ != nullptr ? dealt_to_->size : 1);
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      if (dealt_to_ == nullptr || owners[job] == dealt_to_->rank) add_to_a_run(job);
    }
    if (runs_.empty()) return;
    workers_ = static_cast<int>(std::min<std::size_t>(most_workers(), runs_.size()));
    device_.threads /= workers_;
  }

  bool run() && {
    run_own_jobs();
    if (dealt_to_ != nullptr) journal_.exchange(*dealt_to_);
    return !on_any_rank(dealt_to_, stopped_);
  }

 private:
  using Reports = std::vector<std::pair<std::size_t, Progress>>;

  /// The jobs that one engine trains.
  struct Run {
    std::vector<std::size_t> places;
    bool together = false;
  };

  void add_to_a_run(std::size_t place) {
    const MemberJob& job = jobs_[place];
    const bool together = options_.among_several && trains_together(job.network, job.training, device_);
    const auto found = !together ? runs_.end() : std::ranges::find_if(runs_, [&](const Run& run) {
      const MemberJob& first = jobs_[run.places.front()];
      return run.places.size() < kMostInEngine && first.training == job.training &&
             share_an_engine(first.network, job.network, job.training);
    });
    (found != runs_.end() ? *found : runs_.emplace_back(Run{{}, together})).places.push_back(place);
  }

  /// A GPU's engines take turns on it, while the others compile their kernels and score their rows.
  [[nodiscard]] int most_workers() const {
    if (device_.kind != ChosenDevice::Kind::cuda) return device_.threads;
    if (!std::ranges::all_of(runs_, &Run::together)) return 1;
    const double bytes = static_cast<double>(data_.table.rows) * data_.inputs.map.inputs() * sizeof(float);
    return static_cast<int>(std::clamp<double>(kMostCopiedBytes / bytes, 1, device_.threads));
  }

  void run_own_jobs() {
    if (workers_ == 1) {
      for (const Run& run : runs_) train_run(run);
      return;
    }
    std::future<void> work = std::async(std::launch::async, [&] {
      run_jobs(runs_.size(), workers_, [&](std::size_t run) { train_run(runs_[run]); });
    });
    try {
      for (bool ended = false; !ended;) {
        ended = work.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
        for (const auto& [job, progress] : take_reports()) options_.observer(job, progress);
      }
    } catch (...) {
      cancelled_ = true;
      work.wait();
      throw;
    }
    work.get();
  }

  /// If it throws, the runs under way go on to their own ends, so that the error is always the first
  /// run's.
  void train_run(const Run& run) {
    std::vector<MemberTask> tasks;
    for (const std::size_t place : run.places) {
      const MemberJob& job = jobs_[place];
      std::optional<MemberState> from = journal_.find(job.id);
      if (stopped_ || is_unwanted(place) || (from && from->is_finished(job))) continue;
      tasks.push_back({.job = job,
                       .from = std::move(from),
                       .required = place < options_.required && !options_.any_may_diverge,
                       .observe =
                           [this, place, since_record = Stopwatch()](const Progress& progress,
                                                                     const auto& snapshot) mutable {
                             return observe(place, since_record, progress, snapshot);
                           },
                       .finish =
                           [&](MemberResult result) {
                             journal_.record(job.id,
                                             {.result = std::move(result), .steps_done = job.schedule.steps});
                           }});
    }
    if (!tasks.empty()) train_members(data_, tasks, device_, run.together);
  }

  [[nodiscard]] bool is_unwanted(std::size_t place) const {
    return cancelled_ ||
           (place >= options_.required && options_.seconds && stopwatch_.seconds() > *options_.seconds);
  }

  bool observe(std::size_t place, Stopwatch& since_record, const Progress& progress,
               const std::function<MemberState()>& snapshot) {
    report(place, progress);
    if (progress.steps_done == progress.steps) return true;
    const bool stopping = on_any_rank(device_.ranks, options_.stop != nullptr && *options_.stop);
    // A snapshot of a sharded table needs every rank.
    if (stopping ||
        on_any_rank(device_.ranks, journal_.is_due(since_record.seconds(), progress.epoch_ended))) {
      journal_.record(jobs_[place].id, snapshot());
      since_record = {};
    }
    if (stopping) stopped_ = true;
    return !stopping && !is_unwanted(place);
  }

  void report(std::size_t job, const Progress& progress) {
    if (!options_.observer) return;
    if (workers_ == 1) return options_.observer(job, progress);
    const std::scoped_lock lock(mutex_);
    reports_.emplace_back(job, progress);
  }

  Reports take_reports() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(reports_, {});
  }

  const TrainingData& data_;
  std::span<const MemberJob> jobs_;
  const PoolOptions& options_;
  Journal& journal_;
  ChosenDevice device_;
  Ranks* dealt_to_;
  std::vector<Run> runs_;
  int workers_ = 1;
  Stopwatch stopwatch_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  Reports reports_;
};

}  // namespace

bool run_members(const TrainingData& data, std::span<const MemberJob> jobs, const PoolOptions& options,
                 Journal& journal) {
  return MemberPool(data, jobs, options, journal).run();
}

}  // namespace sprintnn
