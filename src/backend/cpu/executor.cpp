#include "backend/cpu/executor.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "core/float_mode.hpp"
#include "core/stopwatch.hpp"
#include "core/threads.hpp"

namespace sprintnn::cpu {

Executor::Executor(Plan plan)
    : plan_(std::move(plan)),
      board_(plan_, plan_.workers() <= usable_cores()),
      tensors_(plan_.workers(), std::vector<PlacedTensor>(plan_.graph.tensors.size())),
      losses_(tiles_in(plan_.graph.batch())) {
  Index task_rows = 0;
  for (const Group& group : plan_.groups) {
    if (plan_.first_kernel(group).domain == Domain::rows)
      task_rows = std::max(task_rows, group.cuts[0].back().count * kTile);
  }
  for (const Kernel& kernel : plan_.graph.kernels) {
    for (const Access& write : kernel.writes) {
      const Tensor& tensor = plan_.graph.tensors[write.tensor];
      const Placement& placement = plan_.placements[write.tensor];
      if (tensor.persistent) continue;
      const bool owns = placement.buffer == write.tensor;
      const bool local = placement.place == Place::on_chip;
      // A gradient's parts lie as the weights do, a row for each input, and side by side.
      if (owns && kernel.domain == Domain::patches)
        memory_.emplace_back(tensor.columns, round_up(tensor.rows, kTile) * tensor.planes);
      const Index columns = tensor.maps.empty() ? tensor.columns : slots_in(tensor.maps);
      if (owns && kernel.domain == Domain::rows && !local) memory_.emplace_back(tensor.rows, columns);
      for (std::vector<PlacedTensor>& own : tensors_) {
        if (owns && local) memory_.emplace_back(task_rows, columns);
        own[write.tensor] = owns
                                ? PlacedTensor{memory_.back().view(), static_cast<int>(tensor.columns), local}
                                : own[placement.buffer];
      }
    }
  }
}

bool Executor::rows_are_independent() const {
  const auto is_shared = [&](const Tensor& tensor) {
    return !tensor.persistent &&
           plan_.placements[&tensor - plan_.graph.tensors.data()].place != Place::on_chip;
  };
  return plan_.groups.size() == 1 && plan_.groups.front().cuts[1].size() == 1 &&
         std::ranges::none_of(plan_.graph.tensors, is_shared);
}

/// Threads take rows as they come free, fewer towards the end, so that none waits long for a slower one.
void Executor::share_rows(const StepContext& context, Index fewest_tiles) {
  const TileTask& usual = plan_.tasks.front();
  const Index tiles = tiles_in(context.order.count - context.first);
  std::atomic<Index> taken = 0;
#pragma omp parallel num_threads(plan_.workers())
  {
    const ScopedFloatMode float_mode;
    StepContext own = context;
    own.plan = &plan_;
    own.tensors = tensors_[omp_get_thread_num()];
    TileTask task;
    task.box = usual.box;
    for (Index first = taken; first < tiles;) {
      const Index count =
          std::min(usual.box[0].count, std::max(fewest_tiles, (tiles - first) / (2 * plan_.workers())));
      if (!taken.compare_exchange_weak(first, first + count)) continue;
      task.box[0] = {0, count};
      own.first = context.first + first * kTile;
      own.batch_rows = own.rows = std::min(count * kTile, context.order.count - own.first);
      run_rows(own, task);
      first = taken;
    }
  }
}

void Executor::predict(const StepContext& context) {
  // Each task reads all the weights, so short tasks pay only while those fit in a core's own caches.
  constexpr Index kCachedParameters = 1 << 16U;
  const Index rows = context.order.count - context.first;
  const Index usual = plan_.tasks.front().box[0].count;
  const Index fewest = plan_.graph.shapes.dense_parameters() <= kCachedParameters ? 1 : usual;
  if (plan_.workers() > 1 && tiles_in(rows) > plan_.workers() * fewest && rows_are_independent()) {
    share_rows(context, fewest);
  } else {
    run(context, ceil_div(rows, plan_.graph.batch()), {});
  }
}

double Executor::run(const StepContext& context, Index batches, std::span<const StepValues> values,
                     Timeline* timeline) {
  board_.reset();
  std::ranges::fill(losses_, 0.0);
  if (timeline != nullptr) timeline->resize(plan_.tasks.size());
  const Index share = plan_.graph.batch();
  const Index batch = context.ranks != nullptr ? context.full_batch : share;
  const Stopwatch stopwatch;
  // With fewer threads than the plan's workers, as inside a caller's own parallel region, one runs all the
  // tasks.
  const auto work = [&](int thread, int threads) {
    const ScopedFloatMode float_mode;
    StepContext own = context;
    own.plan = &plan_;
    own.losses = losses_.data();
    const auto run_task = [&](const TileTask& task) {
      const double start = timeline != nullptr ? stopwatch.seconds() : 0;
      own.tensors = tensors_[task.worker];
      (plan_.first_kernel(plan_.groups[task.group]).domain == Domain::rows ? run_rows : run_patch)(own, task);
      if (timeline != nullptr)
        (*timeline)[&task - plan_.tasks.data()] = {task.worker, task.group, 1e6 * start,
                                                   1e6 * stopwatch.seconds()};
    };
    const Index advance = own.order.count > batch ? batch : 0;
    own.rows_before = context.ranks != nullptr ? context.ranks->rank * share : 0;
    for (int step = 0; step < batches; ++step) {
      const Index start = context.first + step * advance;
      own.first = start + own.rows_before;
      own.batch_rows = std::min(batch, own.order.count - start);
      own.rows = std::clamp<Index>(own.batch_rows - own.rows_before, 0, share);
      own.next_batch = step + 1 < batches ? start + advance : -1;
      if (!values.empty()) own.step = values[step];
      if (threads == plan_.workers()) {
        board_.work(thread, step, run_task);
      } else if (thread == 0) {
        for (const int task : plan_.order) run_task(plan_.tasks[task]);
      }
    }
  };
  if (plan_.workers() == 1 || (values.empty() && context.order.count <= kTile)) {
    work(0, 1);
  } else {
#pragma omp parallel num_threads(plan_.workers())
    work(omp_get_thread_num(), omp_get_num_threads());
  }
  return std::accumulate(losses_.begin(), losses_.end(), 0.0);
}

}  // namespace sprintnn::cpu
