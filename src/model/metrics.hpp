#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "data/targets.hpp"

namespace sprintnn {

/// Predictions for some rows of a table, as `TargetEncoding::decode` gives them, row after row.
struct ScoredRows {
  std::vector<Index> rows;
  std::vector<float> values;
};

ScoredRows decode_rows(const TargetEncoding& encoding, const RowOrder& rows, std::span<const float> outputs);

/// For each row that any part has, the mean of the parts that have it.
ScoredRows average(std::span<const ScoredRows* const> parts);

/// Sums up the metrics of rows that come in parts. Row weights do not count. A label that the model has never
/// seen is a mistake, and has no log loss.
class Scorer {
 public:
  explicit Scorer(const TargetEncoding& encoding) : encoding_(encoding), numbers_(encoding.spreads.size()) {}

  void add(const Table& table, const EncodedTargets& encoded, const ScoredRows& scored);
  [[nodiscard]] Metrics metrics() const;

 private:
  /// The sums are of the truths' differences from the first, which keep their digits far from 0.
  struct NumberSums {
    double first = 0;
    double sum = 0;
    double squares = 0;
    double squared_errors = 0;
  };

  void add_classes(const EncodedTargets& encoded, const ScoredRows& scored);

  const TargetEncoding& encoding_;
  std::vector<NumberSums> numbers_;
  Metrics counts_;
  double surprise_ = 0;
  std::map<std::pair<int, int>, std::size_t> pairs_;
};

Metrics measure(const TargetEncoding& encoding, const Table& table, const EncodedTargets& encoded,
                const ScoredRows& scored);

/// The log loss, or the RMSE.
inline double error_of(const Metrics& metrics) {
  return metrics.log_loss ? *metrics.log_loss : metrics.rmse.value();
}

/// Such as "accuracy 98.12%, log loss 0.0671".
std::string format_metrics(const Metrics& metrics);

/// The log loss of a row whose class was given this probability.
double surprise(float probability);

/// What ranks settings: the weighted mean of the log loss, or of the error that `loss` is about.
double ranking_loss(Loss loss, const TargetEncoding& encoding, const EncodedTargets& encoded,
                    std::span<const float> weights, const ScoredRows& scored);

}  // namespace sprintnn
