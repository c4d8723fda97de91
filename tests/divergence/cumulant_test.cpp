#include "divergence/cumulant.hpp"

#include <gtest/gtest.h>

#include "divergence/known_sources.hpp"

namespace sprintnn::divergence {
namespace {

Cumulant coin_tosses(double heads, Index tosses, double prize = 1) {
  return sum_of_draws(Distribution({{0, 1 - heads}, {prize, heads}}), tosses);
}

TEST(DivergenceCumulant, GivesACoinItsRelativeEntropy) {
  const Cumulant coin = coin_tosses(0.1, 1);
  for (const double a : {0.11, 0.3, 0.9})
    EXPECT_NEAR(rate_at(coin, a), a * std::log(a / 0.1) + (1 - a) * std::log((1 - a) / 0.9), 1e-8);
  EXPECT_EQ(rate_at(coin, 0.05), 0);
  EXPECT_NEAR(rate_at(coin, 1), -std::log(0.1), 1e-8);
  EXPECT_TRUE(std::isinf(rate_at(coin, 1.01)));
}

TEST(DivergenceCumulant, ExactThresholdsHoldAtEveryLengthAndRate) {
  for (const int tosses : {2, 30, 500}) {
    const std::vector<double> tail = test::MarkovSource{0.2, 0.8}.tail(tosses, tosses + 1);
    for (const double alpha : {0.1, 1e-3, 1e-9})
      EXPECT_LE(tail.at(static_cast<std::size_t>(threshold_of(coin_tosses(0.2, tosses), alpha).level)),
                alpha);
  }
  EXPECT_EQ(threshold_of(sum_of_draws(Distribution({{3, 7}}), 100), 1e-3).level, 300);
}

TEST(DivergenceCumulant, SummedThresholdsCoverTheWorstDependence) {
  const Cumulant site = coin_tosses(0.1, 1000);
  const Budget budget = combined_budget({site, site, site}, 1e-3);
  EXPECT_NEAR(budget.any_dependence, threshold_of(coin_tosses(0.1, 1000, 3), 1e-3).level, 1e-6);
  EXPECT_NEAR(budget.independent, threshold_of(coin_tosses(0.1, 3000), 1e-3).level, 1e-6);
  EXPECT_LT(budget.independent, budget.any_dependence);
}

TEST(DivergenceCumulant, ARareBadLayoutDominatesTheAnnealedThreshold) {
  std::vector<Cumulant> layouts(99, coin_tosses(0.1, 1000));
  layouts.push_back(coin_tosses(0.5, 1000));
  EXPECT_LT(threshold_of(layouts.front(), 1e-6).level, 160);
  EXPECT_NEAR(threshold_of(annealed(layouts), 1e-6).level, threshold_of(layouts.back(), 1e-4).level, 1e-3);
}

}  // namespace
}  // namespace sprintnn::divergence
