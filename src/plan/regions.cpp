#include "plan/regions.hpp"

#include <algorithm>
#include <limits>

namespace sprintnn {
namespace {

constexpr Range kEverything{0, std::numeric_limits<int>::max()};

Range along(const Box& box, Axis axis) {
  return axis == Axis::all ? kEverything : box[static_cast<int>(axis)];
}

Range clipped(Range range, Index elements) {
  return {range.first, std::max<Index>(0, std::min(range.end(), tiles_in(elements)) - range.first)};
}

}  // namespace

Axis task_axis(const Plan& plan, KernelId kernel, Axis axis) {
  if (plan.groups[plan.group_of[kernel]].kernels.size() == 1) return axis;
  const Axis batch = plan.graph.kernels[kernel].domain == Domain::rows ? Axis::rows : Axis::depth;
  return axis == batch ? Axis::rows : Axis::all;
}

Box kernel_box(const Plan& plan, KernelId kernel, const Box& box) {
  const Kernel& work = plan.graph.kernels[kernel];
  const auto range = [&](Axis axis, Index extent) {
    return clipped(along(box, task_axis(plan, kernel, axis)), extent);
  };
  return {range(Axis::rows, work.rows), range(Axis::columns, work.columns), range(Axis::depth, work.depth)};
}

Box region_of(const Plan& plan, KernelId kernel, const Access& access, const Box& box) {
  const Tensor& tensor = plan.graph.tensors[access.tensor];
  const Box own = kernel_box(plan, kernel, box);
  return {clipped(along(own, access.rows), tensor.rows), clipped(along(own, access.columns), tensor.columns),
          along(own, access.planes)};
}

double tiles_moved(const Plan& plan, const Group& group, const Box& box) {
  double tiles = 0;
  for (const KernelId id : group.kernels) {
    const Kernel& kernel = plan.graph.kernels[id];
    for (const auto* accesses : {&kernel.reads, &kernel.writes}) {
      for (const Access& access : *accesses) {
        if (plan.placements[access.tensor].place == Place::on_chip) continue;
        if (access.scattered) {
          tiles += static_cast<double>(std::max(box[0].count, box[2].count));
          continue;
        }
        const Box region = region_of(plan, id, access, box);
        const int planes = access.planes == Axis::all ? plan.graph.tensors[access.tensor].planes : 1;
        tiles += static_cast<double>(region[0].count * region[1].count * planes);
      }
    }
  }
  return tiles;
}

double task_microseconds(const Plan& plan, const Machine& machine, const Group& group, const Box& box) {
  double products = 0;
  for (const KernelId id : group.kernels) {
    const Kernel& kernel = plan.graph.kernels[id];
    const auto [rows, columns, depth] = kernel_box(plan, id, box);
    const auto filled = [](Range range, Index extent) {
      return static_cast<double>(std::min(range.end() * kTile, extent) - range.first * kTile) / kTile;
    };
    const double width =
        kernel.domain == Domain::rows ? static_cast<double>(columns.count) : filled(columns, kernel.columns);
    // Tiles are computed whole, but a convolution's gradient skips the channels that do not exist.
    const double height = kernel.repeats > 1 ? filled(rows, kernel.rows) : static_cast<double>(rows.count);
    const double area = height * width / group.team;
    products += (kernel.repeats > 1 ? area : std::max<double>(area, machine.parallel_tiles)) *
                filled(depth, kernel.depth) * static_cast<double>(kernel.repeats);
  }
  const Costs& costs = machine.costs;
  return costs.task + costs.tile_product * products +
         costs.tile_move * tiles_moved(plan, group, box) / group.team;
}

}  // namespace sprintnn
