#include "model/metrics.hpp"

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

Scorer::Scorer(const TargetEncoding& encoding, Figures figures)
    : encoding_(encoding), figures_(figures), numbers_(encoding.spreads.size()) {
  constexpr std::size_t kTalliedValues = 1 << 17;
  constexpr std::size_t kFewestForTarget = 64;
  const std::size_t tallies = encoding.classes.size() == 2 ? 1 : numbers_.size();
  if (figures == Figures::all && tallies > 0)
    tallies_.assign(tallies, ValueTally(std::max(kTalliedValues / tallies, kFewestForTarget)));
}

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
    if (!tallies_.empty())
      tallies_.front().add(are_scores ? probabilities[1] - probabilities[0] : probabilities[1], label == 1);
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
      const double error = values_of(scored, i)[target] - (truth - encoding_.offset(target));
      sums.squared_errors += error * error;
      sums.absolute_errors += std::abs(error);
      if (!tallies_.empty()) tallies_[target].add(truth - sums.first);
    }
  }
  counts_.rows += scored.rows.size();
}

void Scorer::set_class_figures(Metrics& metrics) {
  const auto rows = static_cast<double>(metrics.rows);
  const auto known = static_cast<double>(metrics.rows - metrics.unseen_rows);
  std::size_t right = 0;
  for (const auto& [pair, times] : pairs_) {
    metrics.confusion.push_back({pair.first, pair.second, times});
    right += pair.first == pair.second ? times : 0;
  }
  metrics.accuracy = static_cast<double>(right) / rows;
  metrics.log_loss = surprise_ / known;
  if (figures_ == Figures::means_only) return;

  std::vector<double> counts(encoding_.classes.size());
  for (const Confusion& pair : metrics.confusion) counts[pair.actual] += static_cast<double>(pair.rows);
  double entropy = 0;
  for (const double count : counts) entropy += count > 0 ? count / known * std::log(known / count) : 0;
  metrics.baseline = {.accuracy = std::ranges::max(counts) / rows, .log_loss = entropy};
  if (counts.size() != 2 || std::ranges::min(counts) == 0) return;
  const std::vector<Threshold> thresholds = thresholds_of(tallies_.front());
  metrics.auc = area_under_roc(thresholds);
  metrics.average_precision = average_precision(thresholds);
  metrics.baseline.auc = 0.5;
  metrics.baseline.average_precision = counts[1] / known;
}

void Scorer::set_number_figures(Metrics& metrics) {
  const auto rows = static_cast<double>(metrics.rows);
  const auto targets = static_cast<double>(numbers_.size());
  double square = 0;
  double absolute = 0;
  double explained = 0;
  double variances = 0;
  double constants = 0;
  for (const NumberSums& sums : numbers_) {
    const double error = sums.squared_errors / rows;
    square += error;
    absolute += sums.absolute_errors / rows;
    // As scikit-learn scores a constant target: 1 if it is predicted exactly, and otherwise 0.
    const double variance =
        std::pow(Spread::of_differences(sums.first, sums.sum, sums.squares, static_cast<Index>(metrics.rows))
                     .deviation,
                 2);
    explained += variance > 0 ? 1 - error / variance : static_cast<double>(error == 0);
    variances += variance;
    constants += variance > 0 ? 0 : 1;
  }
  metrics.rmse = std::sqrt(square / targets);
  metrics.mae = absolute / targets;
  metrics.r2 = explained / targets;
  if (figures_ == Figures::means_only) return;

  double distances = 0;
  for (std::size_t target = 0; target < numbers_.size(); ++target) {
    for (const ValueTally::Entry& entry : tallies_[target].entries())
      distances += entry.rows * std::abs(entry.value - numbers_[target].sum / rows);
  }
  metrics.baseline = {
      .rmse = std::sqrt(variances / targets), .mae = distances / rows / targets, .r2 = constants / targets};
}

Metrics Scorer::metrics() {
  Metrics metrics = counts_;
  if (encoding_.task() == Task::classify) {
    set_class_figures(metrics);
  } else {
    set_number_figures(metrics);
  }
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
                const ScoredRows& scored, Figures figures) {
  Scorer scorer(encoding, figures);
  scorer.add(table, encoded, scored);
  return scorer.metrics();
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
