// The estimate against sources whose truth is known. Run with --gtest_output=json to see the figures.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "divergence/block_estimate.hpp"
#include "divergence/known_sources.hpp"

namespace sprintnn::divergence {
namespace {

using test::MarkovSource;

constexpr Index kCalibrationRequests = 1 << 20U;
constexpr int kEstimateSeeds = 100;
constexpr double kAlpha = 1e-3;

double quantile(std::vector<double> values, double share) {
  EXPECT_TRUE(std::ranges::all_of(values, [](double value) { return std::isfinite(value); }));
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size()))) - 1];
}

/// The worst over the upper three quarters of the trusted range.
double rate_error(const Cumulant& estimate, const Cumulant& truth) {
  std::vector<double> errors;
  for (int i = 3; i <= 12; ++i) {
    const double level = std::lerp(estimate.mean, trusted_level(estimate), i / 12.0);
    errors.push_back(std::abs(rate_at(estimate, level) / rate_at(truth, level) - 1));
  }
  return quantile(errors, 1);
}

struct Acceptance {
  const char* name;
  MarkovSource source;
  MarkovSource changed;
  int window;
  double rate_error;  ///< At the 95th percentile.
  double threshold_ratio;
  double power;
};

class KnownSource : public testing::TestWithParam<Acceptance> {};

TEST_P(KnownSource, MeetsTheAcceptanceCriteria) {
  const Acceptance& accept = GetParam();
  const std::vector<double> tail = accept.source.tail(accept.window, 1024);
  const std::vector<double> changed_tail = accept.changed.tail(accept.window, 1024);
  const auto exact = static_cast<double>(std::ranges::count_if(tail, [](double p) { return p > kAlpha; }));
  std::vector<double> errors;
  std::vector<double> false_alarms;
  std::vector<double> ratios;
  std::vector<double> powers;
  for (unsigned seed = 0; seed < kEstimateSeeds; ++seed) {
    const auto outcome = estimate_by_blocks(accept.source.draw(kCalibrationRequests, seed));
    const auto* estimate = std::get_if<BlockEstimate>(&outcome);
    if (estimate == nullptr) continue;
    const double level = threshold_of(estimate->window(accept.window), kAlpha).level;
    errors.push_back(rate_error(estimate->per_request(), accept.source.scaled_cumulant()));
    false_alarms.push_back(tail.at(static_cast<std::size_t>(level)) / kAlpha);
    ratios.push_back(level / exact);
    powers.push_back(changed_tail.at(static_cast<std::size_t>(level)));
  }
  // The check for dependence is itself a statistical test, and refuses about one sound series in a thousand.
  ASSERT_GE(errors.size(), kEstimateSeeds - 1);
  EXPECT_LE(quantile(errors, 0.95), accept.rate_error);
  EXPECT_LE(quantile(false_alarms, 1), 1);
  EXPECT_LE(quantile(ratios, 0.5), accept.threshold_ratio);
  EXPECT_GE(quantile(powers, 0.5), accept.power);
  RecordProperty("figures",
                 testing::PrintToString(std::vector{quantile(errors, 0.95), quantile(false_alarms, 1),
                                                    quantile(ratios, 0.5), quantile(powers, 0.5)}));
}

// The changed sources turn on more often, so that their means are 1.5, 3 and 6 times as large.
INSTANTIATE_TEST_SUITE_P(
    Divergence, KnownSource,
    testing::Values(Acceptance{"bernoulli", {0.1, 0.9}, {0.15, 0.85}, 1024, 0.08, 1.10, 0.85},
                    Acceptance{"short_bursts", {0.02, 0.1}, {0.1, 0.1}, 1024, 0.15, 1.20, 0.98},
                    Acceptance{"long_bursts", {0.002, 0.05}, {0.015, 0.05}, 4096, 0.30, 1.35, 0.98}),
    [](const auto& test) { return test.param.name; });

TEST(DivergenceEstimate, FindsTheRateOfAGaussian) {
  // Rounded to whole numbers, as costs are, and drawn from a table of its quantiles.
  constexpr double kMean = 128;
  constexpr double kSpread = 4;
  Series quantiles(1U << 16U);
  for (std::size_t i = 0, value = 0; i < quantiles.size(); ++i) {
    const auto share_below = [&] {
      return std::erfc((kMean - static_cast<double>(value) - 0.5) / kSpread / M_SQRT2) / 2;
    };
    while (share_below() < (static_cast<double>(i) + 0.5) / 0x1p16) ++value;
    quantiles[i] = value;
  }
  const auto parabola = [](double theta) {
    return theta * kMean + theta * theta * (kSpread * kSpread + 1.0 / 12) / 2;
  };
  std::vector<double> errors;
  Series series(kCalibrationRequests);
  for (unsigned seed = 0; seed < kEstimateSeeds; ++seed) {
    std::mt19937_64 random(seed);
    const std::uint8_t* table = quantiles.data();
    for (std::uint8_t *next = series.data(), *end = next + series.size(); next != end;) {
      for (std::uint64_t bits = random(), shift = 0; shift < 64; shift += 16)
        *next++ = table[bits >> shift & 0xffffU];
    }
    const auto estimate = std::get<BlockEstimate>(estimate_by_blocks(series));
    errors.push_back(rate_error(estimate.per_request(), {.at = parabola, .mean = kMean, .reach = 20}));
  }
  EXPECT_LE(quantile(errors, 0.95), 0.08);
  RecordProperty("figures", testing::PrintToString(quantile(errors, 0.95)));
}

TEST(DivergenceEstimate, RefusesAShortSeries) {
  const MarkovSource coin{0.5, 0.5};
  EXPECT_THAT(std::get<std::string>(estimate_by_blocks(coin.draw(4095, 1))), testing::HasSubstr("too short"));
  EXPECT_TRUE(std::holds_alternative<BlockEstimate>(estimate_by_blocks(coin.draw(4096, 1))));
}

TEST(DivergenceEstimate, RefusesLongMemoryAndDrift) {
  Series drifting = MarkovSource{0.1, 0.9}.draw(100'000, 1);
  const Series later = MarkovSource{0.4, 0.6}.draw(100'000, 2);
  drifting.insert(drifting.end(), later.begin(), later.end());
  for (const Series& series : {drifting, MarkovSource{1e-4, 1e-4}.draw(200'000, 3)})
    EXPECT_THAT(std::get<std::string>(estimate_by_blocks(series)),
                testing::HasSubstr("too strongly dependent"));
}

}  // namespace
}  // namespace sprintnn::divergence
