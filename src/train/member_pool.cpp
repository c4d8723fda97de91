#include "train/member_pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <mutex>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn {
namespace {

/// Unwinds a job that is no longer wanted.
struct Abandoned : std::exception {};

class MemberPool {
 public:
  MemberPool(const TrainingData& data, std::span<const MemberJob> jobs, const PoolOptions& options)
      : data_(data), jobs_(jobs), options_(options), device_(options.device), results_(jobs.size()) {
    if (device_.kind == ChosenDevice::Kind::cuda || jobs.empty()) return;
    workers_ = static_cast<int>(std::min<std::size_t>(device_.threads, jobs.size()));
    device_.threads /= workers_;
  }

  std::vector<std::optional<MemberResult>> run() && {
    if (workers_ == 1) {
      for (std::size_t job = 0; job < jobs_.size(); ++job) run_job(job);
      return std::move(results_);
    }
    std::future<void> work = std::async(std::launch::async, [&] {
      run_jobs(jobs_.size(), workers_, [&](std::size_t job) { run_job(job); });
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
    return std::move(results_);
  }

 private:
  using Reports = std::vector<std::pair<std::size_t, Progress>>;

  void run_job(std::size_t job) {
    const bool required = job < options_.required;
    const auto check = [&] {
      if (cancelled_ || (!required && options_.seconds && stopwatch_.seconds() > *options_.seconds))
        throw Abandoned();
    };
    try {
      check();
      results_[job] = train_member(data_, jobs_[job], device_, [&](const Progress& progress) {
        report(job, progress);
        if (progress.steps_done < progress.steps) check();
      });
    } catch (const Abandoned&) {
      results_[job].reset();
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
  ChosenDevice device_;
  int workers_ = 1;
  Stopwatch stopwatch_;
  std::vector<std::optional<MemberResult>> results_;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  Reports reports_;
};

}  // namespace

std::vector<std::optional<MemberResult>> run_members(const TrainingData& data,
                                                     std::span<const MemberJob> jobs,
                                                     const PoolOptions& options) {
  return MemberPool(data, jobs, options).run();
}

}  // namespace sprintnn
