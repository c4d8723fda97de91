#include "model/metrics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace sprintnn {
namespace {

/// Keeps one confident mistake from making the loss infinite.
constexpr double kLeastProbability = 1e-15;

std::span<const float> values_of(const ScoredRows& scored, std::size_t i) {
  const std::size_t width = scored.values.size() / scored.rows.size();
  return std::span(scored.values).subspan(i * width, width);
}

/// For scores that are no probabilities.
float softmax_share(std::span<const float> scores, int label) {
  double sum = 0;
  for (const float score : scores) sum += std::exp(static_cast<double>(score) - scores[label]);
  return static_cast<float>(1 / sum);
}

}  // namespace

double surprise(float probability) { return -std::log(std::max<double>(probability, kLeastProbability)); }

void Scorer::add_classes(const EncodedTargets& encoded, const ScoredRows& scored) {
  constexpr std::size_t kMostUnseenLabels = 1000;
  std::vector<std::string>& unseen = counts_.unseen_labels;
  for (const std::string& label : encoded.unseen) {
    if (unseen.size() < kMostUnseenLabels && std::ranges::find(unseen, label) == unseen.end())
      unseen.push_back(label);
  }
  const bool are_scores = encoding_.link == Link::identity || encoding_.link == Link::log_softmax;
  for (std::size_t i = 0; i < scored.rows.size(); ++i) {
    const int label = encoded.classes[scored.rows[i]];
    if (label < 0) {
      ++counts_.unseen_rows;
      continue;
    }
    const std::span<const float> probabilities = values_of(scored, i);
    ++pairs_[{label, static_cast<int>(std::ranges::max_element(probabilities) - probabilities.begin())}];
    surprise_ += surprise(are_scores ? softmax_share(probabilities, label) : probabilities[label]);
  }
}

void Scorer::add(const Table& table, const EncodedTargets& encoded, const ScoredRows& scored) {
  if (encoding_.task() == Task::classify) add_classes(encoded, scored);
  for (std::size_t target = 0; encoding_.task() == Task::regress && target < numbers_.size(); ++target) {
    NumberSums& sums = numbers_[target];
    for (std::size_t i = 0; i < scored.rows.size(); ++i) {
      const double truth = table.targets[target].numbers[scored.rows[i]];
      if (counts_.rows + i == 0) sums.first = truth;
      sums.sum += truth - sums.first;
      sums.squares += std::pow(truth - sums.first, 2);
      sums.squared_errors += std::pow(values_of(scored, i)[target] - (truth - encoding_.offset(target)), 2);
    }
  }
  counts_.rows += scored.rows.size();
}

Metrics Scorer::metrics() const {
  Metrics metrics = counts_;
  const auto rows = static_cast<double>(metrics.rows);
  if (encoding_.task() == Task::classify) {
    std::size_t right = 0;
    for (const auto& [pair, times] : pairs_) {
      metrics.confusion.push_back({pair.first, pair.second, times});
      right += pair.first == pair.second ? times : 0;
    }
    metrics.accuracy = static_cast<double>(right) / rows;
    metrics.log_loss = surprise_ / static_cast<double>(metrics.rows - metrics.unseen_rows);
    return metrics;
  }
  double square = 0;
  double explained = 0;
  for (const NumberSums& sums : numbers_) {
    const double error = sums.squared_errors / rows;
    square += error;
    // As scikit-learn scores a constant target: 1 if it is predicted exactly, and otherwise 0.
    const double variance =
        std::pow(Spread::of_differences(sums.first, sums.sum, sums.squares, static_cast<Index>(metrics.rows))
                     .deviation,
                 2);
    explained += variance > 0 ? 1 - error / variance : static_cast<double>(error == 0);
  }
  metrics.rmse = std::sqrt(square / static_cast<double>(numbers_.size()));
  metrics.r2 = explained / static_cast<double>(numbers_.size());
  return metrics;
}

ScoredRows decode_rows(const TargetEncoding& encoding, const RowOrder& rows, std::span<const float> outputs) {
  const Index columns = std::ssize(encoding.columns());
  const Index width = encoding.outputs();
  ScoredRows scored{std::vector<Index>(rows.count), std::vector<float>(rows.count * columns)};
  for (Index i = 0; i < rows.count; ++i) {
    scored.rows[i] = rows[i];
    encoding.decode(outputs.subspan(i * width, width),
                    std::span(scored.values).subspan(i * columns, columns));
  }
  return scored;
}

ScoredRows average(std::span<const ScoredRows* const> parts) {
  std::vector<std::pair<Index, std::span<const float>>> entries;
  for (const ScoredRows* part : parts) {
    for (std::size_t i = 0; i < part->rows.size(); ++i)
      entries.emplace_back(part->rows[i], values_of(*part, i));
  }
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.first; });
  ScoredRows mean;
  for (std::size_t first = 0, end = 0; first < entries.size(); first = end) {
    while (end < entries.size() && entries[end].first == entries[first].first) ++end;
    mean.rows.push_back(entries[first].first);
    for (std::size_t column = 0; column < entries[first].second.size(); ++column) {
      double sum = 0;
      for (std::size_t i = first; i < end; ++i) sum += entries[i].second[column];
      mean.values.push_back(static_cast<float>(sum / static_cast<double>(end - first)));
    }
  }
  return mean;
}

Metrics measure(const TargetEncoding& encoding, const Table& table, const EncodedTargets& encoded,
                const ScoredRows& scored) {
  Scorer scorer(encoding);
  scorer.add(table, encoded, scored);
  return scorer.metrics();
}

std::string format_metrics(const Metrics& metrics) {
  if (metrics.accuracy)
    return fmt::format("accuracy {:.2f}%, log loss {:.4f}", 100 * *metrics.accuracy,
                       metrics.log_loss.value_or(0));
  return fmt::format("RMSE {:.6g}, R² {:.4f}", metrics.rmse.value_or(0), metrics.r2.value_or(0));
}

double ranking_loss(Loss loss, const TargetEncoding& encoding, const EncodedTargets& encoded,
                    std::span<const float> weights, const ScoredRows& scored) {
  const int power = loss == Loss::absolute || loss == Loss::huber ? 1 : 2;
  double sum = 0;
  for (std::size_t i = 0; i < scored.rows.size(); ++i) {
    const Index row = scored.rows[i];
    const std::span<const float> values = values_of(scored, i);
    double error = encoded.classes.empty() ? 0 : surprise(values[encoded.classes[row]]);
    for (std::size_t target = 0; target < encoding.spreads.size(); ++target) {
      const auto [mean, deviation] = encoding.spreads[target];
      const double scaled =
          deviation > 0 ? (values[target] - (mean - encoding.offset(target))) / deviation : 0;
      error += std::pow(std::abs(scaled - encoded.numbers[row * values.size() + target]), power);
    }
    sum += weights.empty() ? error : weights[row] * error;
  }
  return sum / static_cast<double>(scored.rows.size());
}

}  // namespace sprintnn
