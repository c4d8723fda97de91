#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/targets.hpp"
#include "expr/loss_function.hpp"
#include "model/value_tally.hpp"

namespace sprintnn {

/// The loss that gives the outputs their meaning, if they are quantiles or are trained by a deviance.
std::optional<LossFunction> defining_loss(const TargetEncoding& encoding);

/// Sums up the errors in one target of a regression.
class NumberScores {
 public:
  /// The baseline needs a tally of the truths. Without one it is left out.
  NumberScores(const TargetEncoding& encoding, std::size_t target, std::optional<ValueTally> truths);

  /// `values` are a row's, of all the targets, as `TargetEncoding::decode` gives them.
  void add(double truth, std::span<const float> values);

  [[nodiscard]] Metrics figures();

 private:
  [[nodiscard]] Baseline baseline(double variance);
  [[nodiscard]] double deviance(double truth, double log_prediction) const;

  const TargetEncoding& encoding_;
  std::optional<LossFunction> loss_;
  std::size_t target_;
  std::size_t centre_;
  /// The tally and the next two sums are of the truths' differences from the first, which keep their digits
  /// far from 0.
  double first_ = 0;
  std::optional<ValueTally> truths_;
  double sum_ = 0;
  double squares_ = 0;
  double rows_ = 0;
  double squared_errors_ = 0;
  double absolute_errors_ = 0;
  double losses_ = 0;
  /// Of a prediction that is always the training rows' mean.
  double constant_deviances_ = 0;
  double covered_ = 0;
};

}  // namespace sprintnn
