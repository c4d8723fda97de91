#include "model/metrics_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/text.hpp"

namespace sprintnn {
namespace {

template <class Scores>
std::string format_scores(const Scores& scores) {
  if (!scores.accuracy) {
    return fmt::format("RMSE {:.6g}, R² {:.4f}, MAE {:.6g}", scores.rmse.value_or(0), scores.r2.value_or(0),
                       scores.mae.value_or(0));
  }
  const std::string ranking = scores.auc ? fmt::format(", AUC {:.4f}, average precision {:.4f}", *scores.auc,
                                                       scores.average_precision.value_or(0))
                                         : "";
  return fmt::format("accuracy {:.2f}%, log loss {:.4f}{}", 100 * *scores.accuracy,
                     scores.log_loss.value_or(0), ranking);
}

/// An imported model's classes may have no names.
std::string constant_prediction(const Metrics& metrics, std::span<const std::string> classes) {
  if (!metrics.accuracy) return "the mean";
  if (classes.empty()) return "the commonest class";
  std::map<int, std::size_t> rows;
  for (const Confusion& pair : metrics.confusion) rows[pair.actual] += pair.rows;
  return in_quotes(
      classes[std::ranges::max_element(rows, {}, [](const auto& entry) { return entry.second; })->first]);
}

}  // namespace

const char* metric_in_words(Metric metric) {
  constexpr std::array kWords{"the loss", "log loss", "RMSE", "AUC", "accuracy", "MAE"};
  return kWords.at(static_cast<std::size_t>(metric));
}

std::string format_metrics(const Metrics& metrics) { return format_scores(metrics); }

std::string format_baseline(const Metrics& metrics, std::span<const std::string> classes) {
  return fmt::format("Baseline, always predicting {}: {}", constant_prediction(metrics, classes),
                     format_scores(metrics.baseline));
}

std::optional<std::string> baseline_warning(const Metrics& metrics, std::span<const std::string> classes) {
  constexpr const char* kOpening = "Warning: the model does not beat the baseline";
  const Baseline& baseline = metrics.baseline;
  // Nothing can beat the constant on rows that all have one target.
  if (baseline.log_loss == 0 || baseline.rmse == 0) return std::nullopt;
  if (!metrics.accuracy) {
    if (metrics.rmse < baseline.rmse) return std::nullopt;
    return fmt::format("{}. Its RMSE is {:.6g}, and always predicting the mean gives {:.6g}", kOpening,
                       metrics.rmse.value(), baseline.rmse.value());
  }
  const bool better_probabilities = metrics.log_loss < baseline.log_loss;
  if (metrics.accuracy <= baseline.accuracy) {
    return fmt::format(
        "{}. Its accuracy is {:.2f}%, and always predicting {} gives {:.2f}%{}", kOpening,
        100 * *metrics.accuracy, constant_prediction(metrics, classes), 100 * baseline.accuracy.value(),
        better_probabilities ? ". Its log loss is better, so its probabilities may still be of use" : "");
  }
  if (better_probabilities) return std::nullopt;
  return fmt::format("{}. Its log loss is {:.4f}, and giving every row the classes' shares gives {:.4f}",
                     kOpening, metrics.log_loss.value(), baseline.log_loss.value());
}

}  // namespace sprintnn
