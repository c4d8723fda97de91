#include "model/row_errors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace sprintnn {
namespace {

struct RankedRow {
  float probability = 0;
  int positive = 0;
  double weight = 0;
};

/// The log loss, or the mistakes.
std::vector<double> binary_errors(Metric metric, const std::vector<RankedRow>& rows) {
  std::vector<double> errors(rows.size());
  std::ranges::transform(rows, errors.begin(), [=](const RankedRow& row) {
    const bool positive = row.positive == 1;
    if (metric == Metric::accuracy) return (row.probability >= 0.5F) == positive ? 0 : row.weight;
    return row.weight * surprise(positive ? row.probability : 1 - row.probability);
  });
  return errors;
}

/// DeLong's method. A row's error starts from the share of the other class that is on the wrong side of it,
/// with ties as half. It is then scaled about the mean of all, by how much the row counts within its class.
std::vector<double> ranking_errors(const std::vector<RankedRow>& rows) {
  std::array<double, 2> totals{};
  for (const RankedRow& row : rows) totals.at(row.positive) += row.weight;
  if (std::ranges::min(totals) == 0) return binary_errors(Metric::log_loss, rows);
  std::vector<double> errors(rows.size());
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return rows[i].probability; });
  std::array<double, 2> below{};
  double mean = 0;
  for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
    std::array<double, 2> tied{};
    for (; end < order.size() && rows[order[end]].probability == rows[order[first]].probability; ++end)
      tied.at(rows[order[end]].positive) += rows[order[end]].weight;
    const std::array wrong{(below[1] + tied[1] / 2) / totals[1], 1 - (below[0] + tied[0] / 2) / totals[0]};
    for (std::size_t i = first; i < end; ++i) errors[order[i]] = wrong.at(rows[order[i]].positive);
    mean += wrong[1] * tied[1] / totals[1];
    below = {below[0] + tied[0], below[1] + tied[1]};
  }
  const auto count = static_cast<double>(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    errors[i] = mean + (errors[i] - mean) * count * rows[i].weight / totals.at(rows[i].positive);
  return errors;
}

std::vector<double> label_errors(Metric metric, std::size_t labels, const EncodedTargets& encoded,
                                 std::span<const float> weights, const ScoredRows& scored) {
  std::vector<double> errors(scored.rows.size());
  std::vector<RankedRow> rows(scored.rows.size());
  for (std::size_t label = 0; label < labels; ++label) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Index row = scored.rows[i];
      rows[i] = {scored.values[i * labels + label], static_cast<int>(encoded.numbers[row * labels + label]),
                 weights.empty() ? 1 : weights[row]};
    }
    std::ranges::transform(errors, metric == Metric::auc ? ranking_errors(rows) : binary_errors(metric, rows),
                           errors.begin(), std::plus());
  }
  return errors;
}

}  // namespace

std::vector<double> row_errors(Metric metric, const TargetEncoding& encoding, const Table& table,
                               const EncodedTargets& encoded, std::span<const float> weights,
                               const ScoredRows& scored) {
  const std::size_t width = encoding.columns().size();
  if (encoding.task() == Task::multilabel) return label_errors(metric, width, encoded, weights, scored);
  const auto weight_of = [&](std::size_t i) { return weights.empty() ? 1.0 : weights[scored.rows[i]]; };
  if (metric == Metric::auc) {
    std::vector<RankedRow> rows(scored.rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i] = {scored.values[2 * i + 1], encoded.classes[scored.rows[i]], weight_of(i)};
    return ranking_errors(rows);
  }
  std::vector<double> errors(scored.rows.size());
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const Index row = scored.rows[i];
    const std::span<const float> values = std::span(scored.values).subspan(i * width, width);
    if (metric == Metric::log_loss) {
      errors[i] = surprise(values[encoded.classes[row]]);
    } else if (metric == Metric::accuracy) {
      errors[i] = std::ranges::max_element(values) - values.begin() == encoded.classes[row] ? 0 : 1;
    } else {
      for (std::size_t target = 0; target < encoding.names.size(); ++target) {
        const std::size_t column = encoding.central_column(target);
        const double error = values[column] - (table.targets[target].numbers[row] - encoding.offset(column));
        errors[i] += metric == Metric::mae ? std::abs(error) : error * error;
      }
    }
    errors[i] *= weight_of(i);
  }
  return errors;
}

}  // namespace sprintnn
