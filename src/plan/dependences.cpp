#include "plan/dependences.hpp"

#include <algorithm>
#include <optional>

#include "plan/regions.hpp"

namespace sprintnn {
namespace {

class Histories {
 public:
  explicit Histories(std::size_t buffers) : histories_(buffers) {}

  void read(TensorId buffer, const Touch& touch, int step) {
    History& history = histories_[buffer];
    if (history.writer) depend(*history.writer, {touch, step});
    history.readers.push_back({touch, step});
  }

  /// A write waits for every reader since the last write, not just for that writer.
  void write(TensorId buffer, const Touch& touch, int step) {
    History& history = histories_[buffer];
    if (history.writer) depend(*history.writer, {touch, step});
    for (const Event& reader : history.readers) depend(reader, {touch, step});
    history = {.writer = Event{touch, step}, .readers = {}};
  }

  std::vector<Dependence> found;

 private:
  struct Event {
    Touch touch;
    int step;
  };

  struct History {
    std::optional<Event> writer;
    std::vector<Event> readers;
  };

  /// The first of two steps only fills the histories. A kernel writes only its tasks' own tiles, and those
  /// stay with one worker, so it need not wait for itself.
  void depend(const Event& before, const Event& after) {
    if (after.step == 0 || before.touch.kernel == after.touch.kernel) return;
    found.push_back({before.touch, after.touch, after.step - before.step});
  }

  std::vector<History> histories_;
};

/// The indices of the cuts that overlap `range`.
Range overlapping(const std::vector<Range>& cuts, Range range) {
  const auto first = std::ranges::partition_point(cuts, [&](Range cut) { return cut.end() <= range.first; });
  const auto last = std::ranges::partition_point(cuts, [&](Range cut) { return cut.first < range.end(); });
  return {first - cuts.begin(), range.count > 0 ? last - first : 0};
}

}  // namespace

std::vector<Dependence> find_dependences(const KernelGraph& graph, std::span<const Placement> placements) {
  Histories histories(graph.tensors.size());
  const auto buffer = [&](const Access& access) {
    return placements.empty() ? access.tensor : placements[access.tensor].buffer;
  };
  for (int step = 0; step < 2; ++step) {
    for (KernelId id = 0; id < std::ssize(graph.kernels); ++id) {
      for (const Access& read : graph.kernels[id].reads) {
        histories.read(buffer(read), {id, read}, step);
        if (!placements.empty() && placements[read.tensor].place == Place::discarded &&
            placements[read.tensor].last_reader == id) {
          histories.write(buffer(read), {id, read}, step);
        }
      }
      for (const Access& write : graph.kernels[id].writes) histories.write(buffer(write), {id, write}, step);
    }
  }
  return std::move(histories.found);
}

Producers::Producers(const Plan& plan, const std::vector<Dependence>& dependences)
    : plan_(plan), by_group_(plan.groups.size()) {
  for (const Dependence& dependence : dependences) {
    if (plan.placements[dependence.after.access.tensor].place == Place::on_chip) continue;
    by_group_[plan.group_of[dependence.after.kernel]].push_back(dependence);
  }
}

void Producers::for_each(int task, const std::function<void(Predecessor)>& visit) const {
  const TileTask& consumer = plan_.tasks[task];
  for (const auto& [before, after, lag] : by_group_[consumer.group]) {
    const Group& group = plan_.groups[plan_.group_of[before.kernel]];
    const Box region = region_of(plan_, after.kernel, after.access, consumer.box);
    if (region[0].count == 0 || region[1].count == 0) continue;

    Box cuts{
        Range{0, std::ssize(group.cuts[0])}, {0, std::ssize(group.cuts[1])}, {0, std::ssize(group.cuts[2])}};
    const std::array axes{before.access.rows, before.access.columns, before.access.planes};
    for (int dimension = 0; dimension < 3; ++dimension) {
      const Axis axis = task_axis(plan_, before.kernel, axes[dimension]);
      if (axis != Axis::all)
        cuts[static_cast<int>(axis)] = overlapping(group.cuts[static_cast<int>(axis)], region[dimension]);
    }
    for (Index row = cuts[0].first; row < cuts[0].end(); ++row) {
      for (Index column = cuts[1].first; column < cuts[1].end(); ++column) {
        for (Index part = cuts[2].first; part < cuts[2].end(); ++part) {
          const Index index = group.first_task +
                              (row * std::ssize(group.cuts[1]) + column) * std::ssize(group.cuts[2]) + part;
          if (index != task) visit({static_cast<int>(index), lag});
        }
      }
    }
  }
}

}  // namespace sprintnn
