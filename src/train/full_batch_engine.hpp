#pragma once

#include "backend/engine.hpp"

namespace sprintnn {

/// A minimiser behind the interface of an engine, so that epochs, validation and progress need know nothing
/// of it. Each step is one iteration on all the training rows, and gives the loss after it.
class FullBatchEngine : public SingleEngine {
 public:
  /// One that has `stopped` has run out of evaluations, or has met a loss that is not finite.
  enum class Status { running, converged, stopped };

  [[nodiscard]] virtual Status status() const = 0;

  [[nodiscard]] Timeline trace(const Steps& steps) final {
    train(steps);
    return {};
  }
};

}  // namespace sprintnn
