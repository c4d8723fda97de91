// The steps of matrix/inversion_steps.hpp as a CUDA graph, whose edges the planner derives.
#pragma once

#include "backend/cuda/matrix/session.hpp"

namespace sprintnn::cuda::matrix {

template <class T>
class BlockedInverse {
 public:
  /// Takes the session's memory, for as many matrices of the batch as can be inverted at once. The strides
  /// are those of `layout`.
  BlockedInverse(Session& session, const Inversions<T>& layout, int size, const PanelShape& panel);

  [[nodiscard]] const Inversions<T>& matrices() const { return arguments_.matrices; }

  /// It inverts all of `matrices()`.
  [[nodiscard]] const LaunchGraph& graph() const;

 private:
  class Recording;

  [[nodiscard]] Index matrices_at_once(Index batch);
  void take_room(Carver& carver, Index count);
  /// For one matrix. The panel of a single block needs none.
  [[nodiscard]] Index messages_length() const;

  const Session& session_;
  PanelShape panel_;
  StepArguments<T> arguments_{};
};

}  // namespace sprintnn::cuda::matrix
