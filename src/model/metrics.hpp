#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "data/targets.hpp"
#include "expr/loss_function.hpp"
#include "model/number_scores.hpp"
#include "model/value_tally.hpp"

namespace sprintnn {

/// Predictions for some rows of a table, as `TargetEncoding::decode` gives them, row after row.
struct ScoredRows {
  std::vector<Index> rows;
  std::vector<float> values;
};

ScoredRows decode_rows(const TargetEncoding& encoding, const RowOrder& rows, std::span<const float> outputs);

/// For each row that any part has, the mean of the parts that have it.
ScoredRows average(std::span<const ScoredRows* const> parts);

/// AUC, average precision and the baseline need the rows sorted, which is too slow to do after every epoch.
enum class Figures { all, means_only };

/// Sums up the metrics of rows that come in parts. Row weights do not count. A label that the model has never
/// seen is a mistake, and has no log loss.
class Scorer {
 public:
  explicit Scorer(const TargetEncoding& encoding, Figures figures = Figures::all);

  void add(const Table& table, const EncodedTargets& encoded, const ScoredRows& scored);
  [[nodiscard]] Metrics metrics();
  /// For numbers and for labels: those of each target alone.
  [[nodiscard]] std::vector<Metrics> metrics_by_target();

 private:
  /// Scores one of `targets` targets, which share the memory for tallies.
  Scorer(const TargetEncoding& encoding, Figures figures, std::size_t targets);

  void add_class(int label, std::span<const float> probabilities);
  void add_labels(const EncodedTargets& encoded, const ScoredRows& scored);
  void add_classes(const EncodedTargets& encoded, const ScoredRows& scored);
  void set_class_figures(Metrics& metrics);

  const TargetEncoding& encoding_;
  Figures figures_;
  /// Of the second of two classes' probability, if all the figures are wanted.
  std::optional<ValueTally> probabilities_;
  std::vector<NumberScores> numbers_;
  /// Each label is scored as two classes.
  std::unique_ptr<const TargetEncoding> two_classes_;
  std::vector<Scorer> labels_;
  Metrics counts_;
  double surprise_ = 0;
  std::map<std::pair<int, int>, std::size_t> pairs_;
};

Metrics measure(const TargetEncoding& encoding, const Table& table, const EncodedTargets& encoded,
                const ScoredRows& scored, Figures figures = Figures::all);

/// The first that is set of the log loss, the pinball loss, the deviance and the RMSE.
template <class Scores>
double error_of(const Scores& scores) {
  return scores.log_loss.value_or(
      scores.pinball_loss.value_or(scores.deviance.value_or(scores.rmse.value_or(0))));
}

/// The log loss of a row whose class was given this probability.
double surprise(float probability);

/// What ranks settings: the weighted mean of the log loss, or of the error that `loss` is about.
double ranking_loss(const LossFunction& loss, const TargetEncoding& encoding, const EncodedTargets& encoded,
                    std::span<const float> weights, const ScoredRows& scored);

}  // namespace sprintnn
