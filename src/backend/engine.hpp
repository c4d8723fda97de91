// The one interface that every back end implements.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "graph/step_graph.hpp"
#include "graph/step_values.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn {

/// A view of rows in host memory, row after row. Features come as floats or as bytes, and targets, which only
/// training needs, as classes or as numbers.
struct Samples {
  Index rows = 0;
  std::span<const float> floats = {};
  std::span<const std::uint8_t> bytes = {};
  std::span<const int> classes = {};
  std::span<const float> targets = {};
  std::span<const float> weights = {};  ///< Empty if every row weighs 1.
};

/// Feature i enters the network as (value - shift[i]) * scale[i].
struct InputScaling {
  std::vector<float> shift;
  std::vector<float> scale;
};

struct EngineSpec {
  Network network;
  InputScaling scaling;
  std::optional<Training> training = {};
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
