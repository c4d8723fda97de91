// Orders the work of two streams, and lets the host see how far a stream has come.
#pragma once

#include "backend/cuda/runtime/gpu.hpp"

namespace sprintnn::cuda {

/// Until it is first recorded, it counts as reached.
class Event {
 public:
  explicit Event(const Gpu& gpu);

  /// Marks the work that `stream` has been given so far.
  void record(Handle stream) const;
  /// What `stream` is given from now on waits for that work.
  void precede(Handle stream) const;
  [[nodiscard]] bool is_reached() const;
  void synchronize() const;

 private:
  const Gpu* gpu_;
  Owned event_;
};

}  // namespace sprintnn::cuda
