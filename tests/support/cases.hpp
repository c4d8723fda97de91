// The one list of networks and data on which every back end is tested.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "backend/engine.hpp"
#include "net/network.hpp"
#include "step/optimizer_schedule.hpp"

namespace sprintnn::test {

struct Case {
  std::string name;
  std::vector<int> widths;
  int rows = 100;
  int batch = 48;
  UnaryFunction activation = Activation::tanh;
  LossFunction loss = Loss::cross_entropy;
  Optimizer optimizer = Optimizer::sgd;
  float dropout = 0;
  float label_smoothing = 0;
  double weight_decay = 0;
  bool numeric_targets = false;
  bool byte_features = false;
  bool row_weights = false;
  bool residual = false;
  bool layer_norm = false;
  /// In place of the hidden widths and their style; it ends in the last width.
  std::string network = {};
  int shift = 0;
  /// Every shape of input, from a few columns with missing values.
  bool encoded = false;
  std::vector<Embedding> embeddings = {};
  /// Adds the nodes, in place of `network` and the hidden widths.
  std::function<void(Network&)> add_nodes = {};

  [[nodiscard]] Network build() const;
  /// Whether a rounding error can flip a slope, and so change a gradient by more than a rounding error.
  [[nodiscard]] bool has_kinks() const;
};

/// Whether the node's slope jumps somewhere.
bool has_kink(const Node& node);
inline bool loss_has_kink(const LossFunction& loss) {
  return loss.kind == Loss::absolute || loss.kind == Loss::quantile;
}

const std::vector<Case>& cases();
/// Throws if there is none.
const Case& case_named(std::string_view name);
/// Ranks cannot share a hash grid.
std::vector<Case> cases_for_ranks();

inline void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }  // NOLINT: GoogleTest's name.

/// As `initial_parameters`, but waves have a gain, without which their frequencies would have no gradient,
/// and a grid is far from 0.
std::vector<float> busy_parameters(const Network& network, std::uint64_t seed);

/// A case with its seeded data.
class Problem {
 public:
  explicit Problem(const Case& c);

  /// Gives the engine the initial weights and the data.
  void load_into(Engine& engine) const;

  [[nodiscard]] Samples samples() const {
    return {rows.count, floats_, bytes_, classes_, targets_, weights_};
  }
  [[nodiscard]] std::vector<float> features_of(Index row) const;

  Network network;
  Training training;
  EngineSpec spec;
  OptimizerSchedule schedule;
  std::vector<float> initial;
  RowOrder rows;

 private:
  std::vector<float> floats_;
  std::vector<std::uint8_t> bytes_;
  std::vector<int> classes_;
  std::vector<float> targets_;
  std::vector<float> weights_;
};

inline std::vector<float> outputs_of(Engine& engine, const RowOrder& rows) {
  engine.predict(rows);
  const std::span<const float> outputs = engine.outputs();
  return {outputs.begin(), outputs.end()};
}

inline std::vector<float> predictions_at(Engine& engine, std::span<const float> weights,
                                         const Samples& samples) {
  engine.write(State::weights, weights);
  engine.bind(samples);
  return outputs_of(engine, {.count = samples.rows});
}

/// With no rate and no momentum, a step only leaves the gradient in the first moments.
inline double mean_loss_of(Engine& engine, const Problem& problem) {
  StepValues still{};
  still.dropout_key = 9;
  return engine.train({problem.rows, 0, {&still, 1}}) /
         static_cast<double>(std::min(problem.rows.count, problem.training.batch));
}

}  // namespace sprintnn::test
