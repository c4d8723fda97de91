// Random series whose rate functions and tails are known exactly.
#pragma once

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "core/random.hpp"
#include "divergence/cumulant.hpp"
#include "divergence/profile.hpp"

namespace sprintnn::test {

/// Uniform on (0, 1), the same with every standard library.
inline double draw_uniform(std::mt19937_64& random) {
  return (static_cast<double>(random() >> 11U) + 0.5) * 0x1p-53;
}

/// A stationary chain of zeros and ones. If `on + off` is 1, its values are independent.
struct MarkovSource {
  double on;
  double off;

  [[nodiscard]] double mean() const { return on / (on + off); }

  [[nodiscard]] divergence::Series draw(Index length, unsigned seed) const {
    std::mt19937_64 random(seed);
    divergence::Series series(length);
    const double log_stays_off = std::log(1 - on);
    const double log_stays_on = std::log(1 - off);
    bool state = draw_uniform(random) < mean();
    for (Index i = 0; i < length; state = !state) {
      const auto run =
          1 + static_cast<Index>(std::log(draw_uniform(random)) / (state ? log_stays_on : log_stays_off));
      if (state) std::memset(&series[i], 1, std::min(run, length - i));
      i += run;
    }
    return series;
  }

  /// Λ is the logarithm of the tilted transition matrix's larger eigenvalue.
  [[nodiscard]] divergence::Cumulant scaled_cumulant() const {
    const auto at = [*this](double theta) {
      const double trace = 1 - on + (1 - off) * std::exp(theta);
      const double determinant = (1 - on - off) * std::exp(theta);
      return std::log((trace + std::sqrt(trace * trace - 4 * determinant)) / 2);
    };
    return {.at = at, .mean = mean(), .reach = 20};
  }

  /// Entry s is P(S > s) for the sum of `length` values, for s below `sums`.
  [[nodiscard]] std::vector<double> tail(int length, int sums) const {
    std::vector<double> zero_storage(sums);
    std::vector<double> one_storage(sums);
    double* ends_in_zero = zero_storage.data();
    double* ends_in_one = one_storage.data();
    ends_in_zero[0] = 1 - mean();
    ends_in_one[1] = mean();
    for (int step = 1; step < length; ++step) {
      for (int s = std::min(step + 1, sums - 1); s >= 0; --s) {
        ends_in_zero[s] = ends_in_zero[s] * (1 - on) + ends_in_one[s] * off;
        ends_in_one[s] = s == 0 ? 0 : ends_in_zero[s - 1] * on + ends_in_one[s - 1] * (1 - off);
      }
    }
    std::vector<double> above(sums);
    double rest = 1;
    for (int s = 0; s < sums; ++s) above[s] = rest -= ends_in_zero[s] + ends_in_one[s];
    return above;
  }
};

/// Frequencies by Zipf's law, in an order that `seed` shuffles.
inline std::vector<double> zipf_frequencies(int rows, double exponent, unsigned seed) {
  const Permutation scatter(rows, seed);
  std::vector<double> frequencies(rows);
  for (int i = 0; i < rows; ++i) frequencies[scatter(i)] = rows * std::pow(i + 1, -exponent);
  return frequencies;
}

inline std::vector<unsigned> draw_rows(const std::vector<double>& frequencies, Index count, unsigned seed) {
  std::vector<double> cumulative(frequencies.size());
  std::partial_sum(frequencies.begin(), frequencies.end(), cumulative.begin());
  std::mt19937_64 random(seed);
  std::vector<unsigned> rows(count);
  const double* sums = cumulative.data();
  for (unsigned& row : rows) {
    // By hand, since the tests are not optimised and this is their hottest loop.
    const double wanted = draw_uniform(random) * cumulative.back();
    for (std::size_t left = cumulative.size(); left > 1; left -= left / 2)
      row += sums[row + left / 2 - 1] < wanted ? left / 2 : 0;
  }
  return rows;
}

}  // namespace sprintnn::test
