#pragma once

#include <memory>
#include <optional>

#include "train/full_batch_engine.hpp"
#include "train/levenberg_marquardt.hpp"
#include "train/member.hpp"

namespace sprintnn {

/// Levenberg-Marquardt. A step's loss is that of the values, without any known derivatives.
class LmEngine final : public FullBatchEngine {
 public:
  /// Throws `OptionError` for a job that is no least-squares fit, or is too large. `data` and `job` must
  /// outlive it.
  LmEngine(const TrainingData& data, const MemberJob& job, const ChosenDevice& device);

  /// It has converged if the last iteration found no step that gains anything.
  [[nodiscard]] Status status() const override { return converged_ ? Status::converged : Status::running; }

  void bind(const Samples& samples) override { predictor_->bind(samples); }
  [[nodiscard]] const Plan& plan() const override { return predictor_->plan(); }

 private:
  void write_state(State part, std::span<const float> values) override;
  std::vector<float> read_state(State part) override;
  double train_steps(const Steps& steps) override;
  void start_prediction(const RowOrder& rows) override { predictor_->predict(rows); }
  std::span<const float> await_outputs() override { return predictor_->outputs(); }

  const MemberJob& job_;
  ChosenDevice device_;
  ResidualRule rule_;
  ResidualRows rows_;
  std::unique_ptr<Engine> predictor_;
  /// Both are made when the weights are written.
  std::unique_ptr<LeastSquares> fit_;
  std::optional<LevenbergMarquardt> minimizer_;
  bool converged_ = false;
};

}  // namespace sprintnn
