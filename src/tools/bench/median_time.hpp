#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/stopwatch.hpp"

namespace sprintnn::bench {

/// Those that are timed. One more comes first, as a warm-up.
constexpr int kTimedBlocks = 5;

/// For one of the `units` of work that each call of `block` does.
template <class Block>
double median_microseconds(Index units, Block block) {
  block();
  std::array<double, kTimedBlocks> times{};
  for (double& time : times) {
    const Stopwatch stopwatch;
    block();
    time = stopwatch.seconds() * 1e6 / static_cast<double>(units);
  }
  std::ranges::sort(times);
  return times[kTimedBlocks / 2];
}

inline void check_fall(std::string_view workload, double first_loss, double last_loss) {
  if (!(last_loss < first_loss))
    fail<Error>("{}: the loss went from {} to {}, so no time is given", workload, first_loss, last_loss);
}

}  // namespace sprintnn::bench
