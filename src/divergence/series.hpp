#pragma once

#include <optional>
#include <vector>

#include "divergence/profile.hpp"

namespace sprintnn::divergence {

/// 1 for a constant series. A longer period, of up to 4,096 requests, must repeat at least eight times.
std::optional<Index> period_of(const Series& series);

/// The largest sum of `window` terms in a row, wherever it starts.
double largest_window(const Series& series, Index window);

/// A last window that is not full is left out.
std::vector<double> window_sums(const Series& series, Index window);

}  // namespace sprintnn::divergence
