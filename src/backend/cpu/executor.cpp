#include "backend/cpu/executor.hpp"

#include <omp.h>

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
