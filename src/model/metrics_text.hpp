// Metrics in words, for the command, the report and warnings.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sprintnn/options.hpp"

namespace sprintnn {

/// Those figures of a `Metrics` or a `Baseline` that are set, under their names in JSON and Python.
template <class Scores>
std::vector<std::pair<const char*, double>> named_figures(const Scores& scores) {
  std::vector<std::pair<const char*, double>> figures;
  for (const auto& [name, value] : {std::pair{"accuracy", scores.accuracy},
                                    {"log_loss", scores.log_loss},
                                    {"auc", scores.auc},
                                    {"average_precision", scores.average_precision},
                                    {"rmse", scores.rmse},
                                    {"mae", scores.mae},
                                    {"r2", scores.r2},
                                    {"deviance", scores.deviance},
                                    {"pinball_loss", scores.pinball_loss}}) {
    if (value) figures.emplace_back(name, *value);
  }
  if constexpr (requires { scores.coverage; }) {
    if (scores.coverage) figures.emplace_back("coverage", *scores.coverage);
  }
  return figures;
}

/// What `error_of` gives for these scores.
template <class Scores>
const char* error_in_words(const Scores& scores) {
  if (scores.log_loss) return "log loss";
  return scores.pinball_loss ? "pinball loss" : scores.deviance ? "deviance" : "RMSE";
}

/// Such as "log loss" or "AUC".
const char* metric_in_words(Metric metric);

/// Such as "accuracy 98.12%, log loss 0.0671".
std::string format_metrics(const Metrics& metrics);

/// Such as "Baseline, always predicting 'No': accuracy 94.00%, log loss 0.2270".
std::string format_baseline(const Metrics& metrics, std::span<const std::string> classes);

/// Set if the accuracy, or the figure that `error_of` gives, is no better than the baseline's.
std::optional<std::string> baseline_warning(const Metrics& metrics, std::span<const std::string> classes);

}  // namespace sprintnn
