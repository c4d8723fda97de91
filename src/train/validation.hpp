// The scores on held-out rows that choose epochs and settings. Lower is better.
#pragma once

#include <span>

#include "model/metrics.hpp"
#include "train/training_data.hpp"

namespace sprintnn {

struct ValidationScore {
  /// The weighted mean of the metric's errors. Without a metric, those are the log loss for classes, and the
  /// training's own loss for numbers; a run that began in format 1 counts the mistakes among classes instead.
  double mean = 0;
  /// How far `mean` may be from the next epoch's by chance alone.
  double noise = 0;

  /// Whether this epoch should replace those before it, the lowest of which scored `lowest`. A later epoch
  /// has seen more data, so it loses only by more than the noise.
  [[nodiscard]] bool displaces(const ValidationScore& lowest) const {
    return mean <= lowest.mean + lowest.noise;
  }
};

/// Throws `OptionError` if the metric does not apply to such targets.
void check_metric(Metric metric, const TargetEncoding& targets);

/// Compares settings, or blends of them, that were scored on the same rows.
double score_for_ranking(const TrainingData& data, const ScoredRows& scored);

/// As `TargetEncoding::errors`. Empty for a model that can have no intervals.
std::vector<ErrorProfile> error_profiles(const TrainingData& data, const ScoredRows& scored);

/// `outputs` are the network's for the rows that were `scored`.
ValidationScore score_validation(const TrainingData& data, const ScoredRows& scored,
                                 std::span<const float> outputs);

}  // namespace sprintnn
