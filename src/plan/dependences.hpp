#pragma once

#include <functional>
#include <vector>

#include "plan/plan.hpp"

namespace sprintnn {

struct Touch {
  KernelId kernel = 0;
  Access access = {};
};

/// A task of `after` may not start until the tasks of `before` that touch the same tiles have finished.
struct Dependence {
  Touch before;
  Touch after;
  int lag = 0;  ///< How many steps earlier `before` ran: 0 or 1.
};

/// Every read after a write, write after a read and write after a write, in a step that repeats. With
/// `placements`, tensors that share a buffer conflict too, and discarding counts as writing.
std::vector<Dependence> find_dependences(const KernelGraph& graph,
                                         std::span<const Placement> placements = {});

/// The dependences of a plan whose tasks are cut, task by task.
class Producers {
 public:
  Producers(const Plan& plan, const std::vector<Dependence>& dependences);

  /// Visits every task that `task` depends on, some perhaps twice.
  void for_each(int task, const std::function<void(Predecessor)>& visit) const;

 private:
  const Plan& plan_;
  std::vector<std::vector<Dependence>> by_group_;
};

}  // namespace sprintnn
