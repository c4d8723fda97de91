#include "model/metrics.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "backend/reference/formulas.hpp"
#include "model/mean_figures.hpp"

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
    : Scorer(encoding, figures, encoding.names.size()) {}

Scorer::Scorer(const TargetEncoding& encoding, Figures figures, std::size_t targets)
    : encoding_(encoding), figures_(figures) {
  constexpr std::size_t kTalliedValues = 1 << 17;
  constexpr std::size_t kFewestForTarget = 64;
  const auto tally = [&] {
    const std::size_t limit = std::max(kTalliedValues / targets, kFewestForTarget);
    return figures == Figures::all ? std::optional(ValueTally(limit)) : std::nullopt;
  };
  if (encoding.classes.size() == 2) probabilities_ = tally();
  for (std::size_t target = 0; encoding.task() == Task::regress && target < encoding.names.size(); ++target)
    numbers_.emplace_back(encoding, target, tally());
  if (encoding.task() != Task::multilabel) return;
  two_classes_ = std::make_unique<TargetEncoding>(TargetEncoding{.names = {"label"},
                                                                 .link = Link::sigmoid,
                                                                 .classes = {"0", "1"},
                                                                 .spreads = {},
                                                                 .threshold = encoding.label_threshold()});
  while (labels_.size() < targets) labels_.push_back(Scorer(*two_classes_, figures, targets));
}

void Scorer::add_classes(const EncodedTargets& encoded, const ScoredRows& scored) {
  constexpr std::size_t kMostUnseenLabels = 1000;
  std::vector<std::string>& unseen = counts_.unseen_labels;
  for (const std::string& label : encoded.unseen) {
    if (unseen.size() < kMostUnseenLabels && std::ranges::find(unseen, label) == unseen.end())
      unseen.push_back(label);
  }
  for (std::size_t i = 0; i < scored.rows.size(); ++i)
    add_class(encoded.classes[scored.rows[i]], values_of(scored, i));
}

void Scorer::add_class(int label, std::span<const float> probabilities) {
  if (label < 0) {
    ++counts_.unseen_rows;
    return;
  }
  const bool are_scores = encoding_.link == Link::identity || encoding_.link == Link::log_softmax;
  ++pairs_[{label, encoding_.choose_class(probabilities)}];
  surprise_ += surprise(are_scores ? softmax_share(probabilities, label) : probabilities[label]);
  if (probabilities_)
    probabilities_->add(are_scores ? probabilities[1] - probabilities[0] : probabilities[1], label == 1);
}

void Scorer::add_labels(const EncodedTargets& encoded, const ScoredRows& scored) {
  for (std::size_t label = 0; label < labels_.size(); ++label) {
    for (std::size_t i = 0; i < scored.rows.size(); ++i) {
      const float probability = values_of(scored, i)[label];
      labels_[label].add_class(static_cast<int>(encoded.numbers[scored.rows[i] * labels_.size() + label]),
                               std::array{1 - probability, probability});
    }
    labels_[label].counts_.rows += scored.rows.size();
  }
}

void Scorer::add(const Table& table, const EncodedTargets& encoded, const ScoredRows& scored) {
  if (encoding_.task() == Task::classify) add_classes(encoded, scored);
  add_labels(encoded, scored);
  for (std::size_t target = 0; target < numbers_.size(); ++target) {
    for (std::size_t i = 0; i < scored.rows.size(); ++i)
      numbers_[target].add(table.targets[target].numbers[scored.rows[i]], values_of(scored, i));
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
  const std::vector<Threshold> thresholds = thresholds_of(*probabilities_);
  metrics.auc = area_under_roc(thresholds);
  metrics.average_precision = average_precision(thresholds);
  metrics.baseline.auc = 0.5;
  metrics.baseline.average_precision = counts[1] / known;
}

std::vector<Metrics> Scorer::metrics_by_target() {
  std::vector<Metrics> each;
  std::ranges::transform(numbers_, std::back_inserter(each), &NumberScores::figures);
  std::ranges::transform(labels_, std::back_inserter(each), &Scorer::metrics);
  return each;
}

Metrics Scorer::metrics() {
  Metrics metrics = counts_;
  if (encoding_.task() == Task::classify) {
    set_class_figures(metrics);
  } else {
    set_mean_figures(metrics_by_target(), metrics);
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

double ranking_loss(const LossFunction& loss, const TargetEncoding& encoding, const EncodedTargets& encoded,
                    std::span<const float> weights, const ScoredRows& scored) {
  const LossFunction ranked =
      defining_loss(encoding).value_or(loss.user                                       ? loss
                                       : loss == Loss::absolute || loss == Loss::huber ? Loss::absolute
                                                                                       : Loss::squared);
  double sum = 0;
  for (std::size_t i = 0; i < scored.rows.size(); ++i) {
    const Index row = scored.rows[i];
    const std::span<const float> values = values_of(scored, i);
    double error = encoded.classes.empty() ? 0 : surprise(values[encoded.classes[row]]);
    for (std::size_t column = 0; column < encoding.spreads.size(); ++column) {
      const auto [mean, deviation] = encoding.spreads[column];
      const double value =
          encoding.link == Link::exp ? std::log(std::max<double>(values[column], FLT_MIN)) : values[column];
      const double scaled = deviation > 0 ? (value - (mean - encoding.offset(column))) / deviation : 0;
      error +=
          reference::output_loss(ranked, column, scaled, encoded.numbers[row * values.size() + column]).value;
    }
    sum += weights.empty() ? error : weights[row] * error;
  }
  return sum / static_cast<double>(scored.rows.size());
}

}  // namespace sprintnn
