// A metric as one error for each row, which gives both the metric and how much it varies by chance.
#pragma once

#include <span>
#include <vector>

#include "model/metrics.hpp"

namespace sprintnn {

/// Their plain mean is in proportion to the weighted log loss, squared error, absolute error, 1 - accuracy or
/// 1 - AUC. Rows that are all of one class have no AUC, and give their log loss. `metric` is not `automatic`,
/// and `weights` has one for each of the table's rows or is empty.
std::vector<double> row_errors(Metric metric, const TargetEncoding& encoding, const Table& table,
                               const EncodedTargets& encoded, std::span<const float> weights,
                               const ScoredRows& scored);

}  // namespace sprintnn
