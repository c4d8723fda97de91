// Greedy selection of the settings whose mean prediction is best on held-out rows.
#pragma once

#include <span>
#include <vector>

#include "train/validation.hpp"

namespace sprintnn {

enum class Repeats { no, allowed };

struct Pick {
  std::size_t candidate = 0;
  /// Of the mean of this and the earlier picks, by `score_for_ranking`.
  double loss = 0;
};

/// Each of up to `most` picks is the candidate that most improves the mean so far, or harms it least. All
/// must have been scored on the same rows.
std::vector<Pick> greedy_picks(const TrainingData& data, std::span<const ScoredRows> candidates,
                               std::size_t most, Repeats repeats, int threads);

}  // namespace sprintnn
