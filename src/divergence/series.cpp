#include "divergence/series.hpp"

#include <algorithm>
#include <numeric>

namespace sprintnn::divergence {

std::optional<Index> period_of(const Series& series) {
  constexpr Index kLongestPeriod = 4096;
  constexpr Index kFewestRepeats = 8;
  // The shortest period of the first requests is the only one that the whole series could have. It is their
  // length less their longest border, as in Knuth, Morris and Pratt's search.
  const Index length = std::min<Index>(std::ssize(series), kLongestPeriod * kFewestRepeats);
  if (length == 0) return 1;
  std::vector<int> borders(length);
  for (int i = 1, border = 0; i < length; ++i) {
    while (border > 0 && series[i] != series[border]) border = borders[border - 1];
    if (series[i] == series[border]) ++border;
    borders[i] = border;
  }
  const Index period = length - borders.back();
  if (period > 1 && period * kFewestRepeats > length) return std::nullopt;
  return std::equal(series.begin() + period, series.end(), series.begin()) ? std::optional(period)
                                                                           : std::nullopt;
}

double largest_window(const Series& series, Index window) {
  Index sum = 0;
  Index largest = 0;
  for (Index i = 0; i < std::ssize(series); ++i) {
    sum += series[i] - (i >= window ? series[i - window] : 0);
    largest = std::max(largest, sum);
  }
  return static_cast<double>(largest);
}

std::vector<double> window_sums(const Series& series, Index window) {
  std::vector<double> sums;
  for (auto first = series.begin(); series.end() - first >= window; first += window)
    sums.push_back(static_cast<double>(std::accumulate(first, first + window, Index{0})));
  return sums;
}

}  // namespace sprintnn::divergence
