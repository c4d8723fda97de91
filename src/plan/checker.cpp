// Plays two steps with vector clocks to learn what is certain to happen before what, and then replays the
// kernels in their defining order, tile by tile, to see that every conflict is so ordered.
#include "plan/checker.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "plan/regions.hpp"

namespace sprintnn {
namespace {

constexpr int kSteps = 2;

/// One run of a task: its worker, and how many tasks that worker has finished by its end.
struct Event {
  int worker = 0;
  int count = 0;

  bool operator==(const Event&) const = default;
};

class Clocks {
 public:
  explicit Clocks(const Plan& plan)
      : plan_(plan), clocks_(plan.workers(), {std::vector<int>(plan.workers())}) {
    for (bool moved = true; moved;) {
      moved = false;
      for (int worker = 0; worker < plan.workers(); ++worker) {
        while (advance(worker)) moved = true;
      }
    }
    for (int worker = 0; worker < plan.workers(); ++worker) {
      if (finished(worker) == kSteps * length(worker)) continue;
      fail<InvalidPlan>("deadlock: worker {} never starts its task of {}", worker,
                        plan.name_of(plan.groups[task_at(worker, finished(worker)).group]));
    }
  }

  [[nodiscard]] Event event(const TileTask& task, int step) const {
    return {task.worker, step * length(task.worker) + task.position + 1};
  }
  [[nodiscard]] bool ordered(Event before, Event after) const {
    return clocks_[after.worker][after.count][before.worker] >= before.count;
  }

 private:
  [[nodiscard]] int length(int worker) const { return static_cast<int>(plan_.lists[worker].size()); }
  [[nodiscard]] int finished(int worker) const { return static_cast<int>(clocks_[worker].size()) - 1; }
  [[nodiscard]] const TileTask& task_at(int worker, int done) const {
    return plan_.tasks[plan_.lists[worker][done % length(worker)]];
  }

  bool advance(int worker) {
    const int done = finished(worker);
    if (done == kSteps * length(worker)) return false;
    const TileTask& task = task_at(worker, done);
    if (task.worker != worker || task.position != done % length(worker))
      fail<InvalidPlan>("worker {}'s list is inconsistent", worker);
    std::vector<int> clock = clocks_[worker].back();
    for (const Wait& wait : task.waits) {
      const int count = done / length(worker) * length(wait.worker) + wait.count;
      if (count <= 0) continue;
      if (count > finished(wait.worker) || !task_at(wait.worker, count - 1).signals) return false;
      std::ranges::transform(clock, clocks_[wait.worker][count], clock.begin(), std::ranges::max);
    }
    clock[worker] = done + 1;
    clocks_[worker].push_back(std::move(clock));
    return true;
  }

  const Plan& plan_;
  std::vector<std::vector<std::vector<int>>> clocks_;  ///< By worker, and by the tasks that it has finished.
};

class Replay {
 public:
  explicit Replay(const Plan& plan) : plan_(plan), clocks_(plan), buffers_(plan.graph.tensors.size()) {}

  void run(KernelId id, int step) {
    const Kernel& kernel = plan_.graph.kernels[id];
    const std::span<const TileTask> tasks = plan_.tasks_of(plan_.groups[plan_.group_of[id]]);
    Index volume = 0;
    for (const TileTask& task : tasks) {
      const Box box = kernel_box(plan_, id, task.box);
      volume += box[0].count * box[1].count * box[2].count;
      for (const Access& access : kernel.reads) touch(id, task, step, access, Kind::read);
    }
    if (volume != tiles_in(kernel.rows) * tiles_in(kernel.columns) * tiles_in(kernel.depth)) {
      fail<InvalidPlan>("the tasks of {} do not cover it exactly", kernel.name);
    }
    for (const TileTask& task : tasks) {
      for (const Access& access : kernel.writes) touch(id, task, step, access, Kind::write);
      for (const Access& access : kernel.reads) {
        const Placement& placement = plan_.placements[access.tensor];
        if (placement.place == Place::discarded && placement.last_reader == id)
          touch(id, task, step, access, Kind::discard);
      }
    }
  }

 private:
  enum class Kind { read, write, discard };

  struct Tile {
    TensorId holds = kNoTensor;
    Event writer;
    std::vector<Event> readers;
  };
  /// By the depth at which a plane starts.
  using Planes = std::map<Index, std::vector<Tile>>;

  void touch(KernelId id, const TileTask& task, int step, const Access& access, Kind kind) {
    const Tensor& tensor = plan_.graph.tensors[access.tensor];
    const Box region = region_of(plan_, id, access, task.box);
    const Index across = tiles_in(tensor.columns);
    Planes& planes = buffers_[plan_.placements[access.tensor].buffer];
    planes.try_emplace(region[2].first, tiles_in(tensor.rows) * across);
    for (auto plane = planes.find(region[2].first); plane != planes.lower_bound(region[2].end()); ++plane) {
      for (Index row = region[0].first; row < region[0].end(); ++row) {
        for (Index column = region[1].first; column < region[1].end(); ++column) {
          const char* problem = touch_tile(plane->second.at(row * across + column), clocks_.event(task, step),
                                           access.tensor, kind);
          if (problem != nullptr)
            fail<InvalidPlan>("{}: {}, tile ({}, {}) of {}", problem, plan_.graph.kernels[id].name, row,
                              column, tensor.name);
        }
      }
    }
  }

  const char* touch_tile(Tile& tile, Event now, TensorId tensor, Kind kind) const {
    const Place place = plan_.placements[tensor].place;
    if (kind == Kind::read && place != Place::persistent && tile.holds != tensor)
      return "overwritten or never written";
    if (kind == Kind::read && place == Place::on_chip && tile.writer != now)
      return "read from another task's chip";
    if (!clocks_.ordered(tile.writer, now)) return "race with the last write";
    if (kind == Kind::read) {
      if (tile.readers.empty() || tile.readers.back() != now) tile.readers.push_back(now);
      return nullptr;
    }
    if (!std::ranges::all_of(tile.readers, [&](Event reader) { return clocks_.ordered(reader, now); }))
      return "race with a read";
    tile = {kind == Kind::write ? tensor : kNoTensor, now, {}};
    return nullptr;
  }

  const Plan& plan_;
  Clocks clocks_;
  std::vector<Planes> buffers_;
};

}  // namespace

void check_plan(const Plan& plan) {
  std::size_t listed = 0;
  for (const std::vector<int>& list : plan.lists) listed += list.size();
  if (listed != plan.tasks.size())
    fail<InvalidPlan>("the workers have {} of {} tasks", listed, plan.tasks.size());
  Replay replay(plan);
  for (int step = 0; step < kSteps; ++step) {
    for (KernelId id = 0; id < std::ssize(plan.graph.kernels); ++id) replay.run(id, step);
  }
}

}  // namespace sprintnn
