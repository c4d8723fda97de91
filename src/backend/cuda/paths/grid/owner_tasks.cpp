#include "backend/cuda/paths/grid/owner_tasks.hpp"

#include <algorithm>

namespace sprintnn::cuda::grid {
namespace {

/// A slice over the whole batch.
struct Pass {
  OwnerTask task;
  double microseconds;
  /// Whether so few points meet each entry that its owners should divide the entries, and not the batch. They
  /// then need no atomics to empty their slices.
  bool is_sparse;
};

std::vector<Pass> passes_of(const GridShape& grid, const divergence::GridMapping& mapping, Index batch) {
  constexpr Index kFewAdds = 6;
  std::vector<Pass> passes;
  for (int level = 0; level < grid.level_count(); ++level) {
    const divergence::LevelMapping& own = mapping.levels[level];
    const unsigned entries = grid.levels[level].entries;
    for (unsigned slice = 0, first = 0; own.owned && first < entries; ++slice, first += own.slice_entries) {
      for (int feature = 0; feature < grid.features; ++feature) {
        passes.push_back(
            {{level, feature, first, std::min(own.slice_entries, entries - first), 0, OwnerTask::kShares},
             own.pass_microseconds[slice],
             batch * grid.corners() < kFewAdds * entries});
      }
    }
  }
  return passes;
}

/// Fills one owner after another, each for at most `limit`.
OwnerTasks within(const std::vector<Pass>& passes, double limit) {
  OwnerTasks dealt;
  double left = limit;
  const auto next_owner = [&] {
    if (left < limit) dealt.starts.push_back(static_cast<int>(dealt.tasks.size()));
    left = limit;
  };
  for (const auto& [whole, microseconds, is_sparse] : passes) {
    const double start = divergence::microseconds_to_own(whole.entries);
    for (OwnerTask task = whole; task.first_share < whole.end_share; task.first_share = task.end_share) {
      // A part that is shorter than its start is not worth it.
      if (left - start < std::min(start, microseconds)) next_owner();
      const double shares = std::max(1.0, (left - start) / microseconds * OwnerTask::kShares);
      task.end_share = static_cast<int>(std::min<double>(task.first_share + shares, whole.end_share));
      left -= start + microseconds * (task.end_share - task.first_share) / OwnerTask::kShares;
      dealt.tasks.push_back(task);
    }
  }
  next_owner();
  return dealt;
}

}  // namespace

OwnerTasks deal_slices(const GridShape& grid, const divergence::GridMapping& mapping, Index batch) {
  constexpr int kHalvings = 24;
  std::vector<Pass> passes = passes_of(grid, mapping, batch);
  if (passes.empty()) return {};
  const auto each = static_cast<unsigned>(mapping.owners / std::ssize(passes));
  std::vector<OwnerTask> alone;
  std::erase_if(passes, [&](const Pass& pass) {
    if (!pass.is_sparse || each < 2 || each > 4) return false;
    const unsigned entries = ceil_div(pass.task.entries, each);
    for (unsigned first = 0; first < pass.task.entries; first += entries) {
      alone.push_back(pass.task);
      alone.back().first_entry += first;
      alone.back().entries = std::min(entries, pass.task.entries - first);
    }
    return true;
  });
  double too_short = 0;
  double enough = 1;
  for (const Pass& pass : passes)
    enough += pass.microseconds + 2 * divergence::microseconds_to_own(pass.task.entries);
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (too_short + enough) / 2;
    (within(passes, middle).owners() + std::ssize(alone) <= mapping.owners ? enough : too_short) = middle;
  }
  OwnerTasks dealt = within(passes, enough);
  for (const OwnerTask& task : alone) {
    dealt.tasks.push_back(task);
    dealt.starts.push_back(static_cast<int>(dealt.tasks.size()));
  }
  return dealt;
}

}  // namespace sprintnn::cuda::grid
