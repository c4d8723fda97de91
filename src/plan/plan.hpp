// A plan says which worker runs which tiles of which kernels, in what order, what it waits for, and where
// each tensor lives. A worker is a thread on the CPU and a block on the GPU.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "plan/machine.hpp"
#include "sprintnn/device.hpp"
#include "step/kernel_graph.hpp"

namespace sprintnn {

/// Counted in tiles.
struct Range {
  Index first = 0;
  Index count = 0;

  [[nodiscard]] Index end() const { return first + count; }
};

/// By `Axis`: rows, columns and depth.
using Box = std::array<Range, 3>;

/// A group or a task of an earlier step, or of this one.
struct Predecessor {
  int index = 0;
  int lag = 0;  ///< How many steps earlier: 0 or 1.

  auto operator<=>(const Predecessor&) const = default;
};

/// Kernels that run as one: a fused chain, or a kernel alone.
struct Group {
  std::vector<KernelId> kernels;
  /// Its tasks are every combination of a cut along each axis, in row-major order from `first_task`.
  std::array<std::vector<Range>, 3> cuts = {};
  int first_task = 0;
  /// Neighbouring workers that share each task. The plan lists it for the first of them.
  int team = 1;
  /// The groups that it depends on.
  std::vector<Predecessor> after = {};
  /// If not 0, the device has cut this many tasks itself, and they need not form a grid.
  int listed_tasks = 0;

  [[nodiscard]] int task_count() const {
    return listed_tasks > 0 ? listed_tasks
                            : static_cast<int>(cuts[0].size() * cuts[1].size() * cuts[2].size());
  }
};

/// Until `worker` has finished `count` of this step's tasks. A count of 0 or less reaches into the step
/// before.
struct Wait {
  int worker = 0;
  int count = 0;
};

struct TileTask {
  int group = 0;
  Box box = {};
  int worker = 0;
  int position = 0;  ///< Among the worker's tasks.
  std::vector<Wait> waits = {};
  bool signals = false;  ///< Whether any wait ends with it.
};

enum class Place {
  persistent,  ///< It outlives the step.
  on_chip,     ///< Never stored: the task that computes it is the only one to read it.
  recomputed,  ///< Never stored: its readers work it out from a tensor that is needed anyway.
  cached,      ///< Stored, and expected to be read from the cache.
  streamed,    ///< Stored, and first to leave the cache, which it would not survive anyway.
  discarded    ///< As `cached`; after its last read it is dropped from the cache without being written back.
};

struct Placement {
  Place place = Place::cached;
  /// The tensor whose memory it uses: itself, or one of the same shape that is dead by then.
  TensorId buffer = kNoTensor;
  KernelId last_reader = -1;
  std::string reason = {};
};

struct Plan {
  KernelGraph graph;
  Schedule schedule = Schedule::sequential;
  std::vector<Group> groups;
  std::vector<int> group_of;          ///< By kernel.
  std::vector<Placement> placements;  ///< By tensor.
  std::vector<TileTask> tasks;
  /// All the tasks in an order in which one worker could run them. Each worker's list follows it.
  std::vector<int> order;
  std::vector<std::vector<int>> lists;  ///< By worker.
  /// For one step, by the machine's costs.
  double microseconds = 0;

  [[nodiscard]] int workers() const { return static_cast<int>(lists.size()); }
  [[nodiscard]] const Kernel& first_kernel(const Group& group) const {
    return graph.kernels[group.kernels.front()];
  }
  [[nodiscard]] std::span<const TileTask> tasks_of(const Group& group) const {
    return std::span(tasks).subspan(group.first_task, group.task_count());
  }
  [[nodiscard]] bool is_recomputed(TensorId tensor) const {
    return tensor != kNoTensor && placements[tensor].place == Place::recomputed;
  }
  /// The tensor itself, or the one from which it is recomputed.
  [[nodiscard]] TensorId read_in_place_of(TensorId tensor) const {
    return is_recomputed(tensor) ? graph.tensors[tensor].derivable_from : tensor;
  }
  /// "forward0", or "gather..backward1" for a chain.
  [[nodiscard]] std::string name_of(const Group& group) const;
};

/// `schedule` is not `automatic`. The plan is checked, unless it is so large that this would cost more than
/// a few milliseconds.
Plan make_plan(KernelGraph graph, const Machine& machine, Schedule schedule);

}  // namespace sprintnn
