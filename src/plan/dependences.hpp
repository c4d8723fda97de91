#pragma once

#include <vector>

#include "graph/kernel_graph.hpp"

namespace sprintnn {

/// `after` may not start on a part of `tensor` until `before` has finished with it.
struct Dependence {
  KernelId before = 0;
  KernelId after = 0;
  TensorId tensor = kNoTensor;
  /// How many steps earlier `before` ran: 0 or 1.
  int lag = 0;
  /// Each task depends only on the task with the same rows, instead of on all of them.
  bool row_wise = false;
};

/// Every read after a write, write after a read and write after a write, in a step that repeats.
std::vector<Dependence> find_dependences(const KernelGraph& graph);

}  // namespace sprintnn
