#pragma once

#include <hwy/cache_control.h>

#include <atomic>
#include <vector>

#include "plan/plan.hpp"

namespace sprintnn::cpu {

/// How threads follow a plan: each worker counts its finished tasks, and the others wait on those counts.
class ProgressBoard {
 public:
  /// Threads that do not each own a core must not `spin`.
  ProgressBoard(const Plan& plan, bool spin)
      : plan_(plan), counters_(plan.workers()), spins_(spin ? kSpinsBeforeSleep : 0) {}

  /// Must come between runs.
  void reset() {
    for (Counter& counter : counters_) counter.finished.store(0, std::memory_order_relaxed);
  }

  /// Calls `run(task)` for each of the worker's tasks in one step, when its time comes.
  template <class Run>
  void work(int worker, int step, Run run) {
    const std::vector<int>& list = plan_.lists[worker];
    for (const int index : list) {
      const TileTask& task = plan_.tasks[index];
      for (const Wait& wait : task.waits) {
        if (wait.worker != worker) await(wait.worker, tasks_before(wait.worker, step) + wait.count);
      }
      run(task);
      if (!task.signals) continue;
      counters_[worker].finished.store(tasks_before(worker, step) + task.position + 1);
      counters_[worker].finished.notify_all();
    }
  }

 private:
  /// A few hundred microseconds: longer than an honest wait, and shorter than a scheduler's time slice.
  static constexpr int kSpinsBeforeSleep = 10000;

  struct alignas(128) Counter {
    std::atomic<int> finished;
  };

  [[nodiscard]] int tasks_before(int worker, int step) const {
    return step * static_cast<int>(plan_.lists[worker].size());
  }

  void await(int worker, int count) const {
    const std::atomic<int>& finished = counters_[worker].finished;
    int spins = spins_;
    for (int seen = 0; (seen = finished.load(std::memory_order_acquire)) < count;) {
      if (spins-- > 0) {
        hwy::Pause();
      } else {
        finished.wait(seen);
      }
    }
  }

  const Plan& plan_;
  std::vector<Counter> counters_;
  int spins_;
};

}  // namespace sprintnn::cpu
