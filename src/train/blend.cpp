#include "train/blend.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"

namespace sprintnn {

std::vector<Pick> greedy_picks(const TrainingData& data, std::span<const ScoredRows> candidates,
                               std::size_t most, Repeats repeats, int threads) {
  std::vector<Pick> picks;
  std::vector<double> sums(candidates.front().values.size());
  std::vector<double> losses(candidates.size());
  while (picks.size() < (repeats == Repeats::allowed ? most : std::min(most, candidates.size()))) {
    run_jobs(candidates.size(), threads, [&](std::size_t candidate) {
      losses[candidate] = HUGE_VAL;
      if (repeats == Repeats::no && std::ranges::count(picks, candidate, &Pick::candidate) > 0) return;
      ScoredRows mean = candidates[candidate];
      for (std::size_t i = 0; i < sums.size(); ++i)
        mean.values[i] =
            static_cast<float>((sums[i] + mean.values[i]) / static_cast<double>(picks.size() + 1));
      losses[candidate] = score_for_ranking(data, mean);
    });
    const std::size_t best = std::ranges::min_element(losses) - losses.begin();
    picks.push_back({best, losses[best]});
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += candidates[best].values[i];
  }
  return picks;
}

}  // namespace sprintnn
