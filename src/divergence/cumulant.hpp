// Chernoff's bound on the upper tail of a sum S, from its cumulant generating function L(θ) = log E exp(θS).
#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "divergence/distribution.hpp"

namespace sprintnn::divergence {

/// Costs are whole numbers, so beyond this θ only the largest value of an exact distribution counts.
constexpr double kExactReach = 1000;

struct Cumulant {
  std::function<double(double theta)> at;
  double mean = 0;
  double reach = kExactReach;                                ///< `at` is trusted for θ from 0 to here.
  double largest = std::numeric_limits<double>::infinity();  ///< S is known never to exceed it.

  [[nodiscard]] bool is_exact() const { return reach >= kExactReach; }
};

/// The sum of `terms` independent draws. It also bounds draws without replacement, such as a shuffle's.
Cumulant sum_of_draws(Distribution cost, Index terms);

/// The sum of parts that are independent of each other.
Cumulant sum_of_independent(std::vector<Cumulant> parts);

/// Each of `layouts` is quenched: its layout is fixed, and only the draws are random. This averages exp(θS)
/// over them too, so that rare bad layouts dominate.
Cumulant annealed(std::vector<Cumulant> layouts);

/// I(a) = sup θa − L(θ) over the trusted θ, so that P(S ≥ a) ≤ exp(−I(a)).
double rate_at(const Cumulant& sum, double level);

/// The level up to which `rate_at` is the rate itself. Beyond it, it is only a lower bound.
double trusted_level(const Cumulant& sum);

struct Threshold {
  double level = 0;
  /// The best θ is the last trusted one, so a longer trace might lower the level.
  bool at_edge = false;
};

/// The least level that the bound shows S to exceed with a probability of at most `alpha`.
Threshold threshold_of(const Cumulant& sum, double alpha);

/// Thresholds for the sum of several sites or devices.
struct Budget {
  std::size_t parts = 0;
  double any_dependence = 0;  ///< The sum of the parts' thresholds, which holds by Hölder's inequality.
  double independent = 0;
};

Budget combined_budget(const std::vector<Cumulant>& parts, double alpha);

/// The detection test: which of the windows' sums exceed the threshold.
std::vector<Index> flagged_windows(std::span<const double> sums, const Threshold& threshold);

}  // namespace sprintnn::divergence
