#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "sprintnn/model.hpp"

namespace sprintnn {

struct TrainerOptions {
  /// Unset: 0.001, or 0.01 for SGD.
  std::optional<double> learning_rate = {};
  /// Any but `lbfgs` and `lm`, which need the same rows in every step.
  Optimizer optimizer = Optimizer::adamw;
  /// SGD's momentum, and Adam's first decay rate.
  double momentum = 0.9;
  /// Never applied to biases. Unset: 0.01 for AdamW, 0 otherwise.
  std::optional<double> weight_decay = {};
  /// `automatic` suits the model's outputs: a cross-entropy for probabilities, the model's own deviance or
  /// quantiles, and otherwise `squared`. For an imported network whose outputs are logits, name the
  /// cross-entropy.
  Loss loss = Loss::automatic;
  double label_smoothing = 0;
  /// Of the dropout.
  std::uint64_t seed = 0;
  /// "auto" takes a GPU if that should be faster over a thousand steps.
  Execution execution = {};
  /// Adam's second decay rate, and what it adds to the root of the second moment. Unset: 0.999 and 1e-8.
  std::optional<double> second_decay = {};
  std::optional<double> epsilon = {};
};

/// Goes on training a model, on rows that the caller supplies a step at a time. The model's encoding of its
/// inputs and outputs stays as it is, and each member of an ensemble learns from every row. Calls must come
/// from one thread at a time.
class Trainer {
 public:
  explicit Trainer(const Model& model, const TrainerOptions& options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Takes one step of the optimiser on all these rows, which are as `Predictor` takes them. For each row,
  /// `targets` has the targets in their original units, 0 or 1 for each label, or one index into
  /// `Model::classes`. `weights` may give each row's share of the loss. Returns the mean loss before the
  /// step, on the scaled targets.
  ///
  /// On the CPU it allocates nothing after the first call of a size. A `DataError` leaves the trainer as it
  /// was; after a `DivergenceError` its weights are lost.
  double step(std::span<const float> features, std::span<const float> targets,
              std::span<const float> weights = {});
  double step(std::span<const float> features, std::span<const int> classes,
              std::span<const float> weights = {});
  /// The same, for features or targets that lie so far from 0 that float32 would lose their digits.
  double step(std::span<const double> features, std::span<const double> targets,
              std::span<const float> weights = {});

  /// Writes `Predictions::values` under the present weights. After a step on a GPU it computes in the steps'
  /// precision, which is bf16 unless set.
  void predict(std::span<const float> features, std::span<float> outputs);
  void predict(std::span<const double> features, std::span<double> outputs);

  [[nodiscard]] double learning_rate() const;
  /// For the steps to come. It may be 0.
  void set_learning_rate(double rate);

  /// A copy, which later steps leave alone.
  [[nodiscard]] Model model() const;

 private:
  struct Workspace;
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace sprintnn
