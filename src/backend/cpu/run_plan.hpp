#pragma once

#include <omp.h>

#include "backend/cpu/progress_board.hpp"
#include "core/threads.hpp"
#include "matrix/ieee_mode.hpp"

namespace sprintnn::cpu {

/// Runs a matrix's plan once, with a thread for each worker. Calls `run(worker, group)` for each task.
template <class Run>
void run_plan(const Plan& plan, Run run) {
  ProgressBoard board(plan, plan.workers() <= usable_cores());
#pragma omp parallel num_threads(plan.workers())
  {
    const ScopedIeeeMode mode;
    if (omp_get_num_threads() == plan.workers()) {
      board.work(omp_get_thread_num(), 0, [&](const TileTask& task) { run(task.worker, task.group); });
    } else if (omp_get_thread_num() == 0) {
      // OpenMP granted too few threads, as it does inside a caller's own parallel region.
      for (const int task : plan.order) run(0, plan.tasks[task].group);
    }
  }
}

}  // namespace sprintnn::cpu
