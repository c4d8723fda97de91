#include "train/member_pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <mutex>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "sprintnn/error.hpp"
#include "train/division.hpp"

namespace sprintnn {
namespace {

/// Unwinds a job that is no longer wanted.
struct Abandoned : std::exception {};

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
      if (dealt_to_ == nullptr || owners[job] == dealt_to_->rank) own_.push_back(job);
    }
    if (device_.kind == ChosenDevice::Kind::cuda || own_.empty()) return;
    workers_ = static_cast<int>(std::min<std::size_t>(device_.threads, own_.size()));
    device_.threads /= workers_;
  }

  bool run() && {
    run_own_jobs();
    if (dealt_to_ != nullptr) journal_.exchange(*dealt_to_);
    return !on_any_rank(dealt_to_, stopped_);
  }

 private:
  using Reports = std::vector<std::pair<std::size_t, Progress>>;

  void run_own_jobs() {
    if (workers_ == 1) {
      for (const std::size_t job : own_) run_job(job);
      return;
    }
    std::future<void> work = std::async(std::launch::async, [&] {
      run_jobs(own_.size(), workers_, [&](std::size_t place) { run_job(own_[place]); });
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

  void run_job(std::size_t place) {
    const MemberJob& job = jobs_[place];
    const bool required = place < options_.required;
    const auto is_unwanted = [&] {
      return cancelled_ || (!required && options_.seconds && stopwatch_.seconds() > *options_.seconds);
    };
    std::optional<MemberState> from = journal_.find(job.id);
    if (stopped_ || is_unwanted() || (from && from->is_finished(job))) return;
    Stopwatch since_record;
    const auto observe = [&](const Progress& progress, const std::function<MemberState()>& snapshot) {
      report(place, progress);
      if (progress.steps_done == progress.steps) return;
      const bool stopping = on_any_rank(device_.ranks, options_.stop != nullptr && *options_.stop);
      // A snapshot of a sharded table needs every rank.
      if (stopping ||
          on_any_rank(device_.ranks, journal_.is_due(since_record.seconds(), progress.epoch_ended))) {
        journal_.record(job.id, snapshot());
        since_record = {};
      }
      if (stopping) stopped_ = true;
      if (stopping || is_unwanted()) throw Abandoned();
    };
    try {
      journal_.record(job.id, {.result = train_member(data_, job, device_, observe, std::move(from)),
                               .steps_done = job.schedule.steps});
    } catch (const Abandoned&) {
      return;
    } catch (const DivergenceError&) {
      // The other jobs go on to their own ends, so that the error reported is always the first job's.
      if (required) throw;
    }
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
  std::vector<std::size_t> own_;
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
