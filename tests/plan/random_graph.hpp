// Random branching kernel graphs, and a machine that runs their plans on one number for each tile.
#pragma once

#include <rapidcheck.h>

#include <string>
#include <vector>

#include "core/random.hpp"
#include "plan/regions.hpp"

namespace sprintnn::test {

/// From `least` to `most`, evenly.
inline int pick(int least, int most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

class RandomGraph {
 public:
  RandomGraph() : batch_(pick(1, 300)) {
    for (int count = pick(2, 12); count > 0; --count) add_row_kernel();
    for (const TensorId weights : weights_) add_update(weights);
  }

  KernelGraph graph;

 private:
  TensorId add_tensor(Index rows, Index columns, int planes = 1, bool persistent = false) {
    graph.tensors.push_back({"t" + std::to_string(graph.tensors.size()), rows, columns, planes, persistent});
    return static_cast<TensorId>(graph.tensors.size()) - 1;
  }

  Kernel& add_kernel(Domain domain, Index rows, Index columns) {
    graph.kernels.push_back(
        {"k" + std::to_string(graph.kernels.size()), op::GatherInputs{0}, domain, rows, columns});
    return graph.kernels.back();
  }

  [[nodiscard]] TensorId any_value() const { return values_[pick(0, static_cast<int>(values_.size()) - 1)]; }

  void add_row_kernel() {
    // Few distinct widths, so that buffers get reused.
    Kernel& kernel = add_kernel(Domain::rows, batch_, 20 * pick(1, 3));
    kernel.whole_rows = pick(0, 3) == 0;
    for (int reads = values_.empty() ? 0 : pick(0, 3); reads > 0; --reads) {
      kernel.reads.push_back({any_value(), pick(0, 7) == 0 ? Axis::all : Axis::rows,
                              pick(0, 1) == 0 ? Axis::all : Axis::columns});
    }
    if (pick(0, 2) == 0) {
      kernel.depth = 40;
      weights_.push_back(add_tensor(kernel.columns, 33, 1, true));
      kernel.reads.push_back({weights_.back(), Axis::columns, Axis::all});
    }
    for (int writes = pick(1, 2); writes > 0; --writes) {
      values_.push_back(add_tensor(batch_, kernel.columns));
      kernel.writes.push_back({values_.back()});
    }
  }

  void add_update(TensorId weights) {
    const Index rows = graph.tensors[weights].rows;
    const int parts = pick(1, static_cast<int>(std::min<Index>(4, tiles_in(batch_))));
    Kernel& sum = add_kernel(Domain::patches, rows, 33);
    sum.depth = batch_;
    sum.depth_parts = parts;
    sum.reads = {{any_value(), Axis::depth, Axis::columns}, {any_value(), Axis::depth, Axis::rows}};
    if (parts > 1) {
      const TensorId partial = add_tensor(rows, 33, parts);
      sum.writes = {{.tensor = partial, .planes = Axis::depth}};
      add_kernel(Domain::patches, rows, 33).reads = {{partial}};
    }
    graph.kernels.back().reads.push_back({weights});
    graph.kernels.back().writes = {{weights}};
  }

  Index batch_;
  std::vector<TensorId> values_;
  std::vector<TensorId> weights_;
};

/// A tile's value is a hash of everything that it may read, so a missed dependence changes the weights. The
/// memory is plain, for ThreadSanitizer to watch, and follows the plan's buffers and policies.
class TileMachine {
 public:
  explicit TileMachine(const Plan& plan)
      : plan_(plan), results_(plan.graph.kernels.size(), std::vector<unsigned>(plan.workers())) {
    for (TensorId id = 0; id < std::ssize(plan.graph.tensors); ++id) {
      const Tensor& tensor = plan.graph.tensors[id];
      const int copies = plan.placements[id].place == Place::on_chip ? plan.workers() : tensor.planes;
      memory_.emplace_back(copies * tiles_in(tensor.rows) * tiles_in(tensor.columns),
                           tensor.persistent ? id : 0);
    }
  }

  void run(const TileTask& task, int step) {
    const Group& group = plan_.groups[task.group];
    for (const KernelId id : group.kernels) {
      const Kernel& kernel = plan_.graph.kernels[id];
      const Box box = kernel_box(plan_, id, task.box);
      const Index part =
          kernel.depth_parts > 1 ? (&task - plan_.tasks_of(group).data()) % kernel.depth_parts : 0;
      for_each_tile(box, [&](Index row, Index column) {
        const unsigned value = compute(id, {Range{row, 1}, {column, 1}, box[2]}, task.worker, step);
        for (const Access& write : kernel.writes)
          at(write.tensor, row, column, part, task.worker) = value + write.tensor;
        results_[id][task.worker] += mix(value);
      });
      for (const Access& read : kernel.reads) {
        const Placement& placement = plan_.placements[read.tensor];
        if (placement.place != Place::discarded || placement.last_reader != id) continue;
        for_each_tile(region_of(plan_, id, read, task.box),
                      [&](Index row, Index column) { at(read.tensor, row, column, 0, 0) = 0; });
      }
    }
  }

  /// For each kernel, a digest of all that it computed.
  [[nodiscard]] std::vector<unsigned> results() const {
    std::vector<unsigned> totals(results_.size());
    for (std::size_t id = 0; id < totals.size(); ++id) {
      for (const unsigned share : results_[id]) totals[id] += share;
    }
    return totals;
  }

 private:
  template <class Visit>
  static void for_each_tile(const Box& box, Visit visit) {
    for (Index row = box[0].first; row < box[0].end(); ++row) {
      for (Index column = box[1].first; column < box[1].end(); ++column) visit(row, column);
    }
  }

  unsigned& at(TensorId id, Index row, Index column, Index plane, int worker) {
    const Tensor& tensor = plan_.graph.tensors[id];
    const Index copy = plan_.placements[id].place == Place::on_chip ? worker : plane;
    return memory_[plan_.placements[id].buffer].at(
        (copy * tiles_in(tensor.rows) + row) * tiles_in(tensor.columns) + column);
  }

  unsigned compute(KernelId id, const Box& tile, int worker, int step) {
    unsigned value = random_bits(id * 1000 + step, tile[0].first * 100 + tile[1].first);
    for (const Access& read : plan_.graph.kernels[id].reads) {
      const Tensor& tensor = plan_.graph.tensors[read.tensor];
      const auto along = [&](Axis axis, Index extent) {
        const Range range = axis == Axis::all ? Range{0, tiles_in(extent)} : tile[static_cast<int>(axis)];
        return Range{range.first, std::min(range.end(), tiles_in(extent)) - range.first};
      };
      for_each_tile({along(read.rows, tensor.rows), along(read.columns, tensor.columns)},
                    [&](Index row, Index column) {
                      for (int plane = 0; plane < tensor.planes; ++plane)
                        value = random_bits(value, at(read.tensor, row, column, plane, worker));
                    });
    }
    return value;
  }

  const Plan& plan_;
  std::vector<std::vector<unsigned>> memory_;
  std::vector<std::vector<unsigned>> results_;  ///< By kernel and worker.
};

}  // namespace sprintnn::test
