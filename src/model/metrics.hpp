#pragma once

#include <span>
#include <vector>

#include "core/random.hpp"
#include "data/targets.hpp"

namespace sprintnn {

/// Predictions for some rows of a table: probabilities, or values in their units, row after row.
struct ScoredRows {
  std::vector<Index> rows;
  std::vector<float> values;
};

ScoredRows decode_rows(const TargetEncoding& encoding, const RowOrder& rows, std::span<const float> outputs);

/// For each row that any part has, the mean of the parts that have it.
ScoredRows average(std::span<const ScoredRows* const> parts);

/// Row weights do not count. A label that the model has never seen is a mistake, and has no log loss.
Metrics measure(const TargetEncoding& encoding, const Table& table, const EncodedTargets& encoded,
                const ScoredRows& scored);

/// The log loss, or the RMSE.
inline double error_of(const Metrics& metrics) {
  return metrics.log_loss ? *metrics.log_loss : metrics.rmse.value();
}

/// Such as "accuracy 98.12%, log loss 0.0671".
std::string format_metrics(const Metrics& metrics);

/// What ranks settings: the weighted mean of the log loss, or of the error that `loss` is about.
double ranking_loss(Loss loss, const TargetEncoding& encoding, const EncodedTargets& encoded,
                    std::span<const float> weights, const ScoredRows& scored);

}  // namespace sprintnn
