// Runs a model's members on a table that conforms to it, and takes their mean.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "devices/devices.hpp"
#include "model/fitted_model.hpp"
#include "model/metrics.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn {

/// For `rows` rows like the table's.
ChosenDevice prediction_device(const FittedModel& model, const Table& table, Index rows,
                               const Execution& execution);

struct RowRange {
  Index first = 0;
  Index count = 0;
};

/// Cuts the table's rows into ranges whose predictions take little memory, however many classes there are.
std::vector<RowRange> row_ranges(const FittedModel& model, const Table& table, const ChosenDevice& device);

/// As `TargetEncoding::decode` gives them, row after row. Only a regression with several members has spreads.
struct MemberMean {
  std::vector<float> values;
  std::vector<float> spreads = {};
};

/// `poll`, if it is set, is called several times a second, and may throw.
MemberMean predict_rows(const FittedModel& model, const Table& table, RowRange rows,
                        const ChosenDevice& device, const std::function<void()>& poll = {});

Predictions to_predictions(const FittedModel& model, const Table& table, RowRange rows, MemberMean mean);

/// As `Model::predict` and `Model::gradients`, with such a `poll`.
Predictions predict_dataset(const FittedModel& model, const Dataset& data, const Execution& execution,
                            const std::function<void()>& poll);
std::vector<float> gradients_at(const FittedModel& model, const Dataset& data, const Execution& execution,
                                const std::function<void()>& poll);

/// Scores a model on batches of rows.
class Evaluation {
 public:
  explicit Evaluation(const FittedModel& model) : model_(model) {}

  void add(const Table& batch, const ChosenDevice& device);
  /// Throws `DataError` if the model knows none of the labels.
  [[nodiscard]] Metrics metrics();

 private:
  const FittedModel& model_;
  std::optional<TargetEncoding> targets_;
  std::optional<Scorer> scorer_;
  std::string source_;
};

}  // namespace sprintnn
