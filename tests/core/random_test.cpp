#include "core/random.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "support/property.hpp"

namespace sprintnn::test {
namespace {

TEST(Permutation, VisitsEveryRowOnce) {
  expect_property([](unsigned key) {
    const unsigned size = *rc::gen::inRange(1U, 3000U);
    const Permutation permutation(size, key);
    std::vector<int> visits(size);
    for (unsigned i = 0; i < size; ++i) ++visits.at(permutation(i));
    RC_ASSERT(visits == std::vector<int>(size, 1));
  });
}

TEST(Permutation, PutsNeighboursAnywhere) {
  constexpr int kBins = 10;
  constexpr int kDraws = 20000;
  for (const unsigned size : {1000U, 65536U, 600000U}) {
    std::vector<double> counts(std::size_t{kBins} * kBins);
    for (int draw = 0; draw < kDraws; ++draw) {
      const Permutation permutation(size, random_key(1, Stream::shuffle, draw));
      ++counts[permutation(0) * kBins / size * kBins + permutation(1) * kBins / size];
    }
    const double expected = double{kDraws} / kBins / kBins;
    double chi_squared = 0;
    for (const double count : counts) chi_squared += std::pow(count - expected, 2) / expected;
    EXPECT_LT(chi_squared, 160) << "the 99.99th percentile for 99 degrees of freedom; size " << size;
  }
}

TEST(DropoutMask, DropsItsShareAndKeepsTheMean) {
  const DropoutMask mask(5, 0, 100, 0.3F);
  const DropoutMask next_layer(5, 1, 100, 0.3F);
  constexpr unsigned kUnits = 100000;
  double sum = 0;
  double both_dropped = 0;
  for (unsigned i = 0; i < kUnits; ++i) {
    sum += mask.factor(i / 100, i % 100);
    both_dropped += mask.factor(i / 100, i % 100) + next_layer.factor(i / 100, i % 100) == 0 ? 1 : 0;
  }
  EXPECT_NEAR(sum / kUnits, 1, 0.01);
  EXPECT_NEAR(both_dropped / kUnits, 0.09, 0.005);
}

}  // namespace
}  // namespace sprintnn::test
