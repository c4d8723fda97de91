#include "net/coordinates.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "backend/reference/reference_engine.hpp"
#include "net/network_spec.hpp"
#include "support/cases.hpp"

namespace sprintnn::test {
namespace {

TEST(FourierFeatures, AreTheSinesAndCosinesOfFixedNormalFrequencies) {
  constexpr int kWaves = 500;
  const Network network = build_network("fourier:500:sigma=3", Network(1), 0);
  EXPECT_EQ(coordinate_encoding(network), CoordinateEncoding::fourier);
  const std::vector<float> weights = initial_parameters(network, 5);
  reference::ReferenceEngine<double> engine({network, InputMap::identity(1)});
  const std::vector point{0.3F};
  const std::vector<float> features = predictions_at(engine, weights, {.rows = 1, .floats = point});
  double squares = 0;
  for (int wave = 0; wave < kWaves; ++wave) {
    EXPECT_NEAR(features[wave], std::sin(weights[wave] * 0.3), 1e-5);
    EXPECT_NEAR(features[kWaves + wave], std::cos(weights[wave] * 0.3), 1e-5);
    squares += std::pow(weights[wave] / (2 * std::numbers::pi), 2);
  }
  EXPECT_NEAR(std::sqrt(squares / kWaves), 3, 0.3);
}

TEST(Siren, StartsAsPublished) {
  const Network network = build_network("dense:96,sine:omega=30,dense:96,sine:omega=30", Network(2), 5);
  const std::vector<float> values = initial_parameters(network, 1);
  for (const auto& [index, bound] : {std::pair{0, 0.5}, {2, 0.25 / 30}, {4, 0.25 / 30}}) {
    const Parameter& weights = network.parameters()[index];
    EXPECT_NEAR(std::ranges::max(std::span(values).subspan(weights.offset, weights.count)), bound,
                0.05 * bound);
  }
}

}  // namespace
}  // namespace sprintnn::test
