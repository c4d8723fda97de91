// The one interface that every back end implements.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "core/samples.hpp"
#include "graph/step_graph.hpp"
#include "graph/step_values.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn {

struct EngineSpec {
  Network network;
  Scaling scaling;
  std::optional<Training> training = {};
  /// The rows that `predict` will be given, if known, so that a back end can prepare for both jobs at once.
  Index prediction_rows = 0;
  Precision precision = Precision::fp32;
  int threads = 1;
};

/// Consecutive steps of one pass over `order`, whose last batch may be short.
struct Steps {
  RowOrder order;
  Index first_batch = 0;
  std::span<const StepValues> values;  ///< One for each step.
};

enum class State { weights, first_moments, second_moments };
constexpr int kStateParts = 3;

/// One network on one device. Calls come from one thread at a time.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Both use the flat layout of `Network::shape`. Everything starts at zero.
  virtual void write(State part, std::span<const float> values) = 0;
  [[nodiscard]] virtual std::vector<float> read(State part) = 0;

  /// Sets the rows that later calls use; they must stay alive until then.
  virtual void bind(const Samples& samples) = 0;

  /// Returns the sum of the rows' weighted losses.
  virtual double train(const Steps& steps) = 0;

  /// Starts computing the network's outputs for `rows`.
  virtual void predict(const RowOrder& rows) = 0;
  /// Waits until the device is idle.
  virtual void finish() {}
  /// Waits for the last `predict`. The outputs, row after row, are valid until the next call.
  [[nodiscard]] virtual std::span<const float> outputs() = 0;

  /// How training is scheduled.
  [[nodiscard]] virtual std::string schedule() const = 0;
};

}  // namespace sprintnn
