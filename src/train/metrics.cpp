#include "train/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace sprintnn {
namespace {

/// Keeps one confident mistake from making the loss infinite.
constexpr double kLeastProbability = 1e-15;

/// Calls `visit(row, values)` with each row's number in the table and its decoded outputs.
template <class Visit>
void for_each_prediction(const TargetEncoding& encoding, const RowOrder& rows, std::span<const float> outputs,
                         Visit visit) {
  std::vector<float> values(encoding.columns().size());
  const Index width = encoding.outputs();
  for (Index i = 0; i < rows.count; ++i) {
    encoding.decode(outputs.subspan(i * width, width), values);
    visit(rows[i], values);
  }
}

}  // namespace

Metrics measure(const TargetEncoding& encoding, const Table& table, const EncodedTargets& encoded,
                const RowOrder& rows, std::span<const float> outputs) {
  const auto count = static_cast<double>(rows.count);
  Metrics metrics{.rows = static_cast<std::size_t>(rows.count)};
  if (encoding.task() == Task::classify) {
    double right = 0;
    double loss = 0;
    std::map<std::pair<int, int>, std::size_t> pairs;
    for_each_prediction(encoding, rows, outputs, [&](Index row, const std::vector<float>& probabilities) {
      const int label = encoded.classes[row];
      const auto predicted =
          static_cast<int>(std::ranges::max_element(probabilities) - probabilities.begin());
      right += predicted == label ? 1 : 0;
      ++pairs[{label, predicted}];
      loss -= std::log(std::max<double>(probabilities[label], kLeastProbability));
    });
    for (const auto& [pair, times] : pairs) metrics.confusion.push_back({pair.first, pair.second, times});
    metrics.accuracy = right / count;
    metrics.log_loss = loss / count;
    return metrics;
  }

  const std::size_t targets = table.targets.size();
  std::vector<double> squares(targets);
  std::vector<std::vector<double>> truths(targets);
  for_each_prediction(encoding, rows, outputs, [&](Index row, const std::vector<float>& values) {
    for (std::size_t i = 0; i < targets; ++i) {
      truths[i].push_back(table.targets[i].numbers[row]);
      squares[i] += std::pow(values[i] - truths[i].back(), 2) / count;
    }
  });
  double square = 0;
  double explained = 0;
  for (std::size_t i = 0; i < targets; ++i) {
    square += squares[i];
    // As scikit-learn scores a constant target: 1 if it is predicted exactly, and otherwise 0.
    const double variance = std::pow(spread_of(truths[i]).deviation, 2);
    explained += variance > 0 ? 1 - squares[i] / variance : static_cast<double>(squares[i] == 0);
  }
  metrics.rmse = std::sqrt(square / static_cast<double>(targets));
  metrics.r2 = explained / static_cast<double>(targets);
  return metrics;
}

}  // namespace sprintnn
