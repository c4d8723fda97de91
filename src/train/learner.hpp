// A model whose members stay in their engines from one step to the next. `Trainer`, in C++ and in Python, and
// `partial_fit` differ only in how they bring rows to it.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "model/caller_rows.hpp"
#include "sprintnn/trainer.hpp"
#include "step/optimizer_schedule.hpp"
#include "train/step_targets.hpp"

namespace sprintnn {

/// What the optimiser carries from one step to the next.
struct OptimizerMemory {
  Index steps = 0;
  /// Each member's first moments and then its second. Any other number of them means a fresh start.
  std::vector<float> moments = {};
};

/// One pass over some rows.
struct Pass {
  Index batch = 0;
  bool shuffle = false;
  /// How many such passes the choice of a device should count on.
  double expected_passes = 1;
  /// If set, it gives each step's share of the learning rate.
  std::function<double(Index step)> rate_share = {};
  /// If set, it is called several times a second, and may throw.
  std::function<void()> poll = {};
};

/// Throws `OptionError` for an imported graph that has no weights.
void require_layers_to_train(const FittedModel& model);

class Learner {
 public:
  /// Throws `OptionError` for options that are wrong, or do not suit the model.
  Learner(FittedModel model, const TrainerOptions& options, OptimizerMemory memory = {});

  /// Must come before a table's samples are given, since they may hold NaN where the model expects none.
  void expect_gaps_of(const Table& table);

  /// Returns the mean loss of the encoded targets in `samples`.
  double learn(const Samples& samples, const Pass& pass);

  /// As `Trainer::step` and `Trainer::predict`, for features as a table holds them.
  template <class Value>
  double step(const Samples& features, std::span<const Value> targets, std::span<const float> weights) {
    constexpr double kExpectedSteps = 1000;
    return learn(targets_.attach(features, model_.targets, loss_.kind, targets, weights),
                 {.batch = features.rows, .expected_passes = kExpectedSteps});
  }

  template <class Value>
  void predict(const Samples& features, std::span<Value> outputs) {
    require_room("outputs", outputs.size(), features.rows, std::ssize(decoded_));
    if (features.rows == 0) return;
    if (engines_.empty()) make_engines(features, {});
    predict_mean(engines_, model_.targets, features, 0, decoded_, outputs);
  }

  [[nodiscard]] double learning_rate() const { return schedule_.peak_rate; }
  void set_learning_rate(double rate);

  /// Both are copies of the present state, and throw `DivergenceError` if it is not finite.
  [[nodiscard]] FittedModel model() const;
  [[nodiscard]] OptimizerMemory memory() const;

 private:
  /// Moves the state to the host.
  void drop_engines();
  /// For a pass without a batch, they only predict.
  void make_engines(const Samples& samples, const Pass& pass);
  double learn_member(std::size_t member, const Samples& samples, const Pass& pass);
  [[nodiscard]] std::vector<float> read(std::size_t member, State part) const;

  /// While there are engines, they have the newer weights and moments.
  FittedModel model_;
  OptimizerMemory memory_;
  InputMap input_map_;
  TrainerOptions options_;
  LossFunction loss_;
  OptimizerSchedule schedule_;
  std::vector<std::unique_ptr<Engine>> engines_;
  /// The most rows in a step of those engines.
  Index batch_ = 0;
  StepTargets targets_;
  std::vector<StepValues> values_;
  std::vector<float> decoded_;
};

}  // namespace sprintnn
