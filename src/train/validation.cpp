#include "train/validation.hpp"

#include <algorithm>
#include <cmath>

#include "backend/reference/formulas.hpp"
#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/names.hpp"
#include "data/scaling.hpp"
#include "model/row_errors.hpp"

namespace sprintnn {
namespace {

/// Each times its row's weight.
std::vector<double> losses_of_rows(const TrainingData& data, const ScoredRows& scored,
                                   std::span<const float> outputs) {
  const Samples samples = data.samples();
  const Index rows = std::ssize(scored.rows);
  const Index width = std::ssize(outputs) / rows;
  std::vector<double> actual(width);
  std::vector<double> wanted(width);
  std::vector<double> unused_slopes(width);
  std::vector<double> scores(rows);
  for (Index i = 0; i < rows; ++i) {
    const Index row = scored.rows[i];
    std::ranges::copy(outputs.subspan(i * width, width), actual.begin());
    if (samples.classes.empty()) {
      std::ranges::copy(samples.targets.subspan(row * width, width), wanted.begin());
      scores[i] = reference::row_loss(data.loss, actual, wanted, unused_slopes);
    } else if (data.rules != TrainingRules::format_1) {
      scores[i] = surprise(scored.values[i * data.targets.classes.size() + samples.classes[row]]);
    } else {
      const Index chosen =
          width == 1 ? Index{actual[0] > 0} : std::ranges::max_element(actual) - actual.begin();
      scores[i] = chosen == samples.classes[row] ? 0 : 1;
    }
    if (!samples.weights.empty()) scores[i] *= samples.weights[row];
  }
  return scores;
}

/// After a split by time the networks learn the newest rows too, and so lose the bias that they had on those.
/// Only the errors' sizes carry over, so each counts with both signs.
ErrorProfile symmetric_profile(std::vector<float> predicted, std::vector<double> truths) {
  const std::size_t rows = predicted.size();
  predicted.resize(2 * rows);
  truths.resize(2 * rows);
  for (std::size_t i = 0; i < rows; ++i) {
    predicted[rows + i] = predicted[i];
    truths[rows + i] = 2.0 * predicted[i] - truths[i];
  }
  ErrorProfile profile = ErrorProfile::fit(predicted, truths);
  profile.rows = static_cast<Index>(rows);
  return profile;
}

std::vector<double> errors_by_metric(const TrainingData& data, const ScoredRows& scored) {
  return row_errors(data.metric == Metric::automatic ? Metric::log_loss : data.metric, data.targets,
                    data.table, data.encoded, data.weights, scored);
}

}  // namespace

void check_metric(Metric metric, const TargetEncoding& targets) {
  if (metric == Metric::automatic) return;
  const bool for_numbers = metric == Metric::rmse || metric == Metric::mae;
  if (for_numbers && targets.task() != Task::regress)
    fail<OptionError>(
        "--metric {} is for numbers, and the target is a class; choose log-loss, accuracy or auc",
        name_of(metric));
  if (!for_numbers && targets.task() == Task::regress)
    fail<OptionError>("--metric {} is for classes, and the target is a number; choose rmse or mae",
                      name_of(metric));
  if (!targets.predicts_centre())
    fail<OptionError>("--metric {} would score the median; add 0.5 to the quantiles, or drop it",
                      name_of(metric));
  if (metric == Metric::auc && targets.classes.size() > 2)
    fail<OptionError>("--metric auc is for two classes, and the target has {}; choose log-loss or accuracy",
                      targets.classes.size());
}

double score_for_ranking(const TrainingData& data, const ScoredRows& scored) {
  return data.metric == Metric::automatic && data.targets.task() != Task::multilabel
             ? ranking_loss(data.loss, data.targets, data.encoded, data.weights, scored)
             : spread_of(errors_by_metric(data, scored)).mean;
}

std::vector<ErrorProfile> error_profiles(const TrainingData& data, const ScoredRows& scored) {
  const TargetEncoding& targets = data.targets;
  const std::size_t count = targets.names.size();
  if (targets.task() != Task::regress || !targets.quantiles.empty() || count > kMostCalibratedTargets ||
      scored.rows.size() < 2)
    return {};
  std::vector<ErrorProfile> profiles;
  std::vector<float> predicted(scored.rows.size());
  std::vector<double> truths(scored.rows.size());
  for (std::size_t target = 0; target < count; ++target) {
    for (std::size_t i = 0; i < scored.rows.size(); ++i) {
      predicted[i] = scored.values[i * count + target];
      truths[i] = data.table.targets[target].numbers[scored.rows[i]] - targets.offset(target);
    }
    profiles.push_back(data.table.roles.split_by == SplitBy::time ? symmetric_profile(predicted, truths)
                                                                  : ErrorProfile::fit(predicted, truths));
    // The model's file could not hold errors that overflow float32.
    if (!all_finite(profiles.back().quantiles)) return {};
  }
  return profiles;
}

ValidationScore score_validation(const TrainingData& data, const ScoredRows& scored,
                                 std::span<const float> outputs) {
  const Spread spread = spread_of(data.metric == Metric::automatic ? losses_of_rows(data, scored, outputs)
                                                                   : errors_by_metric(data, scored));
  // Two epochs err on mostly the same rows, so their difference varies by less than a standard error.
  return {spread.mean, spread.deviation / std::sqrt(static_cast<double>(scored.rows.size())) / 2};
}

}  // namespace sprintnn
