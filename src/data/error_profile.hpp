// Conformal intervals. A held-out error is divided by the usual size of errors at its prediction, so that one
// table of quantiles serves small and large predictions alike.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "core/arithmetic.hpp"

namespace sprintnn {

/// How one target differed from its predictions, on rows that were held out.
struct ErrorProfile {
  Index rows = 0;
  /// The mean absolute error at each of some rising predictions. It is linear between them, and level beyond.
  std::vector<float> predictions = {};
  std::vector<float> sizes = {};
  /// Of (target - prediction) / size, at even steps from the least to the greatest.
  std::vector<float> quantiles = {};

  /// Takes two rows or more.
  static ErrorProfile fit(std::span<const float> predicted, std::span<const double> truths);

  [[nodiscard]] double size_at(double prediction) const;
  /// The multiples of the size at which an interval for this share starts and ends; 0 lies between them.
  /// `rows` must be at least `rows_to_calibrate(share)`.
  [[nodiscard]] std::pair<double, double> multiples(double share) const;
};

/// With fewer, not even the farthest errors would give this share.
double rows_to_calibrate(double share);

}  // namespace sprintnn
