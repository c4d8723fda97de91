#pragma once

#include <memory>
#include <optional>

#include "devices/devices.hpp"
#include "train/full_batch_engine.hpp"
#include "train/lbfgs.hpp"
#include "train/member.hpp"

namespace sprintnn {

/// L-BFGS. The device's own engine computes the gradients, and the host does the rest.
class LbfgsEngine final : public FullBatchEngine {
 public:
  /// Throws `OptionError` for a job whose loss would differ from one evaluation to the next.
  LbfgsEngine(EngineSpec spec, const ChosenDevice& device, const MemberJob& job);

  [[nodiscard]] Status status() const override;

  void bind(const Samples& samples) override { device_->bind(samples); }
  [[nodiscard]] const Plan& plan() const override { return device_->plan(); }

 private:
  void write_state(State part, std::span<const float> values) override;
  std::vector<float> read_state(State part) override { return device_->read(part); }
  double train_steps(const Steps& steps) override;
  void start_prediction(const RowOrder& rows) override { device_->predict(rows); }
  std::span<const float> await_outputs() override { return device_->outputs(); }

  /// The mean loss and the penalty together.
  double evaluate(std::span<const float> weights, std::span<float> gradient);
  /// Adds these batches' share of the mean gradient, and returns their share of the mean loss.
  double add_batches(Index first, Index count, Index rows_in_each, std::span<float> gradient);
  [[nodiscard]] double penalty(std::span<const float> weights) const;

  const MemberJob& job_;
  Index batch_;
  std::unique_ptr<Engine> device_;
  /// Made by the first step after the weights were written.
  std::optional<LbfgsMinimizer> minimizer_;
};

}  // namespace sprintnn
