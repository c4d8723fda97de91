#include "model/number_scores.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "backend/reference/formulas.hpp"

namespace sprintnn {
namespace {

double tallied_quantile(const std::vector<ValueTally::Entry>& entries, double rows_below) {
  for (const ValueTally::Entry& entry : entries) {
    rows_below -= entry.rows;
    if (rows_below <= 0) return entry.value;
  }
  return entries.back().value;
}

/// As scikit-learn scores a constant target: 1 if it is predicted exactly, and otherwise 0.
double share_explained(double squared_error, double variance) {
  return variance > 0 ? 1 - squared_error / variance : static_cast<double>(squared_error == 0);
}

}  // namespace

std::optional<LossFunction> defining_loss(const TargetEncoding& encoding) {
  if (!encoding.quantiles.empty()) return LossFunction(Loss::quantile, encoding.quantiles);
  if (!encoding.power) return std::nullopt;
  if (*encoding.power == 1) return Loss::poisson;
  return *encoding.power == 2 ? Loss::gamma : LossFunction(Loss::tweedie, {*encoding.power});
}

NumberScores::NumberScores(const TargetEncoding& encoding, std::size_t target,
                           std::optional<ValueTally> truths)
    : encoding_(encoding),
      loss_(defining_loss(encoding)),
      target_(target),
      centre_(encoding.central_column(target)),
      truths_(std::move(truths)) {}

double NumberScores::deviance(double truth, double log_prediction) const {
  return encoding_.can_learn(truth) ? reference::output_loss(*loss_, 0, log_prediction, truth).value : NAN;
}

void NumberScores::add(double truth, std::span<const float> values) {
  if (rows_ == 0) first_ = truth;
  ++rows_;
  sum_ += truth - first_;
  squares_ += std::pow(truth - first_, 2);
  if (truths_) truths_->add(truth - first_);
  const double wanted = truth - encoding_.offset(centre_);
  const double error = values[centre_] - wanted;
  squared_errors_ += error * error;
  absolute_errors_ += std::abs(error);
  if (encoding_.interval) {
    const auto [low, high] = encoding_.interval_around(target_, values[centre_] + encoding_.offset(centre_));
    covered_ += low <= truth && truth <= high ? 1 : 0;
  }
  if (encoding_.power) {
    losses_ += deviance(truth, std::log(std::max<double>(values[centre_], FLT_MIN)));
    if (truths_) constant_deviances_ += deviance(truth, encoding_.spreads[centre_].mean);
  } else if (loss_) {
    const std::size_t count = encoding_.quantiles.size();
    const std::span<const float> own = values.subspan(target_ * count, count);
    for (std::size_t i = 0; i < count; ++i)
      losses_ += reference::output_loss(*loss_, i, own[i], wanted).value / static_cast<double>(count);
    covered_ += own.front() <= wanted && wanted <= own.back() ? 1 : 0;
  }
}

Baseline NumberScores::baseline(double variance) {
  const std::vector<ValueTally::Entry>& entries = truths_->entries();
  const auto mean_of = [&](auto error_at) {
    double sum = 0;
    for (const ValueTally::Entry& entry : entries) sum += entry.rows * error_at(entry.value);
    return sum / rows_;
  };
  const std::vector<double>& quantiles = encoding_.quantiles;
  const double mean = sum_ / rows_;
  Baseline constant;
  if (encoding_.predicts_centre()) {
    const double centre = quantiles.empty() ? mean : tallied_quantile(entries, rows_ / 2);
    const double square = variance + std::pow(centre - mean, 2);
    constant = {.rmse = std::sqrt(square),
                .mae = mean_of([=](double truth) { return std::abs(truth - centre); }),
                .r2 = share_explained(square, variance)};
  }
  // A deviance is a Bregman divergence: that from any constant is that from the mean, plus the mean's from
  // it.
  if (encoding_.power)
    constant.deviance =
        std::max(constant_deviances_ / rows_ - deviance(first_ + mean, encoding_.spreads[centre_].mean), 0.0);
  for (std::size_t i = 0; i < quantiles.size(); ++i) {
    const double value = tallied_quantile(entries, quantiles[i] * rows_);
    const double loss =
        mean_of([&](double truth) { return reference::output_loss(*loss_, i, value, truth).value; });
    constant.pinball_loss = constant.pinball_loss.value_or(0) + loss / static_cast<double>(quantiles.size());
  }
  return constant;
}

Metrics NumberScores::figures() {
  const double variance =
      std::pow(Spread::of_differences(first_, sum_, squares_, static_cast<Index>(rows_)).deviation, 2);
  Metrics metrics;
  if (encoding_.predicts_centre()) {
    metrics.rmse = std::sqrt(squared_errors_ / rows_);
    metrics.mae = absolute_errors_ / rows_;
    metrics.r2 = share_explained(squared_errors_ / rows_, variance);
  }
  if (loss_) (encoding_.power ? metrics.deviance : metrics.pinball_loss) = losses_ / rows_;
  if (encoding_.interval || encoding_.quantiles.size() > 1) metrics.coverage = covered_ / rows_;
  if (truths_) metrics.baseline = baseline(variance);
  return metrics;
}

}  // namespace sprintnn
