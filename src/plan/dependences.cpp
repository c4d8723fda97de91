#include "plan/dependences.hpp"

#include <optional>

namespace sprintnn {
namespace {

struct Touch {
  KernelId kernel;
  int step;
  bool own_rows;
};

/// A write waits for every reader since the last write, not just for that writer.
struct History {
  std::optional<Touch> writer;
  std::vector<Touch> readers;
};

}  // namespace

std::vector<Dependence> find_dependences(const KernelGraph& graph) {
  std::vector<Dependence> found;
  std::vector<History> histories(graph.tensors.size());
  const auto depend = [&](const Touch& before, const Touch& after, TensorId tensor) {
    // The first of the two steps only fills the histories. A kernel's own tasks keep their place from step
    // to step, so it need not wait for itself.
    if (after.step == 0 || before.kernel == after.kernel) return;
    found.push_back({.before = before.kernel,
                     .after = after.kernel,
                     .tensor = tensor,
                     .lag = after.step - before.step,
                     .row_wise = before.own_rows && after.own_rows});
  };

  for (int step = 0; step < 2; ++step) {
    for (KernelId id = 0; id < std::ssize(graph.kernels); ++id) {
      const Kernel& kernel = graph.kernels[id];
      const bool by_rows = kernel.domain == Domain::rows;
      for (const Access& read : kernel.reads) {
        History& history = histories[read.tensor];
        const Touch touch{id, step, by_rows && read.reach == Reach::own};
        if (history.writer) depend(*history.writer, touch, read.tensor);
        history.readers.push_back(touch);
      }
      for (const TensorId tensor : kernel.writes) {
        History& history = histories[tensor];
        const Touch touch{id, step, by_rows};
        if (history.writer) depend(*history.writer, touch, tensor);
        for (const Touch& reader : history.readers) depend(reader, touch, tensor);
        history = {.writer = touch, .readers = {}};
      }
    }
  }
  return found;
}

}  // namespace sprintnn
