#pragma once

#include <vector>

namespace sprintnn::divergence {

/// The values that a cost takes, and how often.
class Distribution {
 public:
  struct Atom {
    double value;
    double weight;
  };

  /// Weights need not sum to one, but one must be positive.
  explicit Distribution(std::vector<Atom> atoms);

  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double variance() const { return variance_; }
  [[nodiscard]] double largest() const { return largest_; }
  [[nodiscard]] double total_weight() const { return total_weight_; }

  /// log E exp(θX), for θ ≥ 0.
  [[nodiscard]] double log_mgf(double theta) const;

  /// (Σw)² / Σw² for w = exp(θX), where weights count samples: how many of them `log_mgf` rests on.
  [[nodiscard]] double effective_samples(double theta) const;

 private:
  std::vector<Atom> atoms_;
  double total_weight_ = 0;
  double mean_ = 0;
  double variance_ = 0;
  double largest_ = 0;
};

}  // namespace sprintnn::divergence
