#include "plan/placement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "plan/regions.hpp"
#include "plan/tiling.hpp"

namespace sprintnn {
namespace {

/// Data that is to be found in the cache again may fill only this much of it.
constexpr double kUsableCache = 0.6;

/// With this many times the cache passing through, no part of a tensor survives in it.
constexpr double kHopeless = 2;

/// From the kernel that writes a tensor to the last that reads it.
struct Lifetime {
  KernelId first = -1;
  KernelId last = -1;
};

std::vector<Lifetime> lifetimes_in(const KernelGraph& graph) {
  std::vector<Lifetime> lifetimes(graph.tensors.size());
  for (KernelId id = 0; id < std::ssize(graph.kernels); ++id) {
    for (const Access& write : graph.kernels[id].writes) lifetimes[write.tensor] = {id, id};
    for (const Access& read : graph.kernels[id].reads) lifetimes[read.tensor].last = id;
  }
  return lifetimes;
}

bool same_shape(const Tensor& a, const Tensor& b) {
  return a.rows == b.rows && a.columns == b.columns && a.planes == b.planes && a.maps == b.maps;
}

/// A task runs a whole group, so a buffer that other workers see is free only from the next group on.
void share_buffers(Plan& plan, const std::vector<Lifetime>& lifetimes) {
  struct Buffer {
    TensorId owner;
    KernelId busy_until;
  };
  std::vector<Buffer> buffers;
  for (const Kernel& kernel : plan.graph.kernels) {
    for (const Access& write : kernel.writes) {
      Placement& placement = plan.placements[write.tensor];
      if (placement.place == Place::persistent) continue;
      const Lifetime lifetime = lifetimes[write.tensor];
      const KernelId until = placement.place == Place::on_chip
                                 ? lifetime.last
                                 : plan.groups[plan.group_of[lifetime.last]].kernels.back();
      auto free = std::ranges::find_if(buffers, [&](const Buffer& buffer) {
        return buffer.busy_until < lifetime.first && plan.placements[buffer.owner].place == placement.place &&
               plan.graph.kernels[lifetimes[buffer.owner].first].domain == kernel.domain &&
               same_shape(plan.graph.tensors[buffer.owner], plan.graph.tensors[write.tensor]);
      });
      if (free == buffers.end()) free = buffers.insert(free, {write.tensor, until});
      free->busy_until = until;
      placement.buffer = free->owner;
    }
  }
}

/// The tiles of the buffers that are touched during `lifetime`, in as many of the batch's rows as are in
/// flight.
double tiles_touched(const Plan& plan, Lifetime lifetime, Index row_tiles) {
  std::vector<bool> counted(plan.graph.tensors.size());
  double tiles = 0;
  for (KernelId id = lifetime.first; id <= lifetime.last; ++id) {
    for (const auto* accesses : {&plan.graph.kernels[id].reads, &plan.graph.kernels[id].writes}) {
      for (const Access& access : *accesses) {
        const TensorId buffer = plan.placements[access.tensor].buffer;
        if (counted[buffer] || plan.placements[buffer].place == Place::on_chip) continue;
        counted[buffer] = true;
        const Tensor& tensor = plan.graph.tensors[buffer];
        const Index rows = tensor.rows == plan.graph.batch() ? std::min(row_tiles, tiles_in(tensor.rows))
                                                             : tiles_in(tensor.rows);
        tiles += static_cast<double>(rows * tiles_in(tensor.columns) * tensor.planes);
      }
    }
  }
  return tiles;
}

/// Whether the tasks of `kernel` read each tile of `tensor` exactly once between them.
bool reads_once(const Plan& plan, KernelId kernel, TensorId tensor) {
  const std::vector<Access>& reads = plan.graph.kernels[kernel].reads;
  if (std::ranges::count(reads, tensor, &Access::tensor) != 1) return false;
  const Access& read = *std::ranges::find(reads, tensor, &Access::tensor);
  const Group& group = plan.groups[plan.group_of[kernel]];
  return group.kernels.size() == 1 &&
         std::ranges::all_of(std::array{Axis::rows, Axis::columns, Axis::depth}, [&](Axis axis) {
           return group.cuts[static_cast<int>(axis)].size() == 1 || read.rows == axis || read.columns == axis;
         });
}

}  // namespace

void choose_recomputation(Plan& plan, const Machine& machine) {
  const std::vector<Lifetime> lifetimes = lifetimes_in(plan.graph);
  for (TensorId id = 0; id < std::ssize(plan.graph.tensors); ++id) {
    const TensorId source = plan.graph.tensors[id].derivable_from;
    Placement& placement = plan.placements.emplace_back(Placement{.buffer = id});
    if (plan.graph.tensors[id].persistent) {
      placement.place = Place::persistent;
      placement.reason = "it outlives the step";
    } else if (machine.recomputes && source != kNoTensor && lifetimes[source].last >= lifetimes[id].last) {
      placement.place = Place::recomputed;
      placement.reason = fmt::format("{} gives it, and is kept anyway", plan.graph.tensors[source].name);
      for (Kernel& kernel : plan.graph.kernels) {
        std::erase_if(kernel.writes, [&](const Access& write) { return write.tensor == id; });
        for (Access& read : kernel.reads) read.tensor = read.tensor == id ? source : read.tensor;
      }
    }
  }
}

void place_tensors(Plan& plan, const Machine& machine) {
  const std::vector<Lifetime> lifetimes = lifetimes_in(plan.graph);
  for (TensorId id = 0; id < std::ssize(plan.graph.tensors); ++id) {
    Placement& placement = plan.placements[id];
    if (placement.place != Place::cached) continue;
    const auto [first, last] = lifetimes[id];
    placement.last_reader = last;
    const bool chained = plan.schedule == Schedule::fused && plan.graph.kernels[first].domain == Domain::rows;
    if (chained && plan.group_of[first] == plan.group_of[last]) placement.place = Place::on_chip;
    placement.reason =
        fmt::format(fmt::runtime(placement.place == Place::on_chip ? "it is dead after {}, in the same task"
                                                                   : "{} reads it in another task"),
                    plan.graph.kernels[last].name);
  }
  if (machine.reuses_buffers) share_buffers(plan, lifetimes);
}

void choose_write_policies(Plan& plan, const Machine& machine) {
  const double room = kUsableCache * machine.cache_tiles;
  const Index all_rows = tiles_in(plan.graph.batch());
  const Lifetime step{0, static_cast<KernelId>(plan.graph.kernels.size()) - 1};
  // If everything fits, the next step overwrites each line while it is still in the cache.
  if (room == 0 || tiles_touched(plan, step, all_rows) <= room) return;

  const std::vector<Lifetime> lifetimes = lifetimes_in(plan.graph);
  const Index in_flight = plan.schedule == Schedule::tiles ? wave_row_tiles(plan, machine) : all_rows;
  for (TensorId id = 0; id < std::ssize(plan.graph.tensors); ++id) {
    Placement& placement = plan.placements[id];
    if (placement.place != Place::cached || plan.graph.tensors[id].planes > 1) continue;
    const auto [first, last] = lifetimes[id];
    // Their tasks do not keep to the tiles that a hint would name.
    if (plan.graph.kernels[first].shares > 0 || plan.graph.kernels[last].shares > 0) continue;
    KernelId first_reader = first;
    while (first_reader < last &&
           !std::ranges::count(plan.graph.kernels[first_reader].reads, id, &Access::tensor))
      ++first_reader;
    if (const double touched = tiles_touched(plan, {first, first_reader}, in_flight);
        touched > kHopeless * machine.cache_tiles) {
      placement.place = Place::streamed;
      placement.reason = fmt::format("{:.1f} times the cache passes before {} reads it",
                                     touched / machine.cache_tiles, plan.graph.kernels[first_reader].name);
    } else if (tiles_touched(plan, lifetimes[id], in_flight) <= machine.cache_tiles &&
               reads_once(plan, last, id)) {
      placement.place = Place::discarded;
      placement.reason =
          fmt::format("it is still in the cache when {} reads it last", plan.graph.kernels[last].name);
    }
  }
}

}  // namespace sprintnn
