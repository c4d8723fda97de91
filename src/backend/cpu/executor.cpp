#include "backend/cpu/executor.hpp"

#include <hwy/cache_control.h>
#include <omp.h>

#include <numeric>
#include <utility>

#include "core/float_mode.hpp"
#include "core/threads.hpp"

namespace sprintnn::cpu {
namespace {

/// A few hundred microseconds: longer than an honest wait, and shorter than a scheduler's time slice.
constexpr int kSpinsBeforeSleep = 10000;

}  // namespace

Executor::Executor(Plan plan)
    : plan_(std::move(plan)),
      tensors_(plan_.workers),
      counters_(plan_.stages.size()),
      losses_(tiles_in(batch())),
      spins_(plan_.workers <= usable_cores() ? kSpinsBeforeSleep : 0) {
  for (const Stage& stage : plan_.stages) busy_workers_.push_back(stage.busy_workers());
  const Index task_rows = std::min<Index>(batch(), Index{kMostRowTiles} * kTile);
  for (TensorId id = 0; id < std::ssize(plan_.graph.tensors); ++id) {
    const Tensor& tensor = plan_.graph.tensors[id];
    const bool local = plan_.places[id] == Place::worker;
    if (!local) memory_.push_back(tensor.persistent ? TileMatrix() : TileMatrix(tensor.rows, tensor.columns));
    for (std::vector<PlacedTensor>& own : tensors_) {
      if (local) memory_.emplace_back(task_rows, tensor.columns);
      own.push_back({memory_.back().view(), static_cast<int>(tensor.columns), local});
    }
  }
}

double Executor::run(const StepContext& context, Index batches, std::span<const StepValues> values) {
  for (Counter& counter : counters_) counter.finished.store(0, std::memory_order_relaxed);
  std::ranges::fill(losses_, 0.0);
  const bool alone = values.empty() && context.order.count <= kTile;

#pragma omp parallel num_threads(alone ? 1 : plan_.workers)
  {
    const ScopedFloatMode float_mode;
    StepContext own = context;
    own.graph = &plan_.graph;
    own.losses = losses_.data();
    const int thread = omp_get_thread_num();
    const int threads = omp_get_num_threads();
    for (int step = 0; step < batches; ++step, own.first += batch()) {
      own.rows = std::min(batch(), own.order.count - own.first);
      if (!values.empty()) own.step = values[step];
      for (int stage = 0; stage < std::ssize(plan_.stages); ++stage) {
        // OpenMP may grant fewer threads than the plan has workers. Going stage by stage cannot deadlock.
        for (int worker = thread; worker < plan_.workers; worker += threads)
          run_stage(stage, step, worker, own);
      }
    }
  }
  return std::accumulate(losses_.begin(), losses_.end(), 0.0);
}

void Executor::run_stage(int stage, int step, int worker, StepContext& context) {
  const Stage& work = plan_.stages[stage];
  if (work.tasks[worker].empty()) return;
  for (const Wait& wait : work.waits) await(wait, step);
  context.tensors = tensors_[worker];
  for (const TileTask& task : work.tasks[worker]) {
    if (work.domain == Domain::rows) {
      run_rows(context, work.kernels, task.rows);
    } else {
      run_patch(context, task);
    }
  }
  if (plan_.stages.size() == 1) return;
  std::atomic<int>& finished = counters_[stage].finished;
  if ((finished.fetch_add(1) + 1) % busy_workers_[stage] == 0) finished.notify_all();
}

void Executor::await(const Wait& wait, int step) const {
  const std::atomic<int>& finished = counters_[wait.stage].finished;
  const int needed = (step + 1 - wait.lag) * busy_workers_[wait.stage];
  int spins = spins_;
  for (int seen = 0; (seen = finished.load(std::memory_order_acquire)) < needed;) {
    if (spins-- > 0) {
      hwy::Pause();
    } else {
      finished.wait(seen);
    }
  }
}

}  // namespace sprintnn::cpu
