#include "model/metrics_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/text.hpp"
#include "model/metrics.hpp"

namespace sprintnn {
namespace {

template <class Scores>
std::string format_scores(const Scores& scores) {
  if (!scores.accuracy) {
    std::vector<std::string> parts;
    if (scores.pinball_loss || scores.deviance)
      parts.push_back(fmt::format("{} {:.6g}", error_in_words(scores), error_of(scores)));
    if (scores.rmse)
      parts.push_back(fmt::format("RMSE {:.6g}, R² {:.4f}, MAE {:.6g}", *scores.rmse, scores.r2.value_or(0),
                                  scores.mae.value_or(0)));
    return fmt::format("{}", fmt::join(parts, ", "));
  }
  const std::string ranking = scores.auc ? fmt::format(", AUC {:.4f}, average precision {:.4f}", *scores.auc,
                                                       scores.average_precision.value_or(0))
                                         : "";
  return fmt::format("accuracy {:.2f}%, log loss {:.4f}{}", 100 * *scores.accuracy,
                     scores.log_loss.value_or(0), ranking);
}

/// An imported model's classes may have no names.
std::string constant_prediction(const Metrics& metrics, std::span<const std::string> classes) {
  if (!metrics.accuracy) return metrics.pinball_loss ? "the quantiles of all the rows" : "the mean";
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

std::string format_metrics(const Metrics& metrics) {
  return format_scores(metrics) +
         (metrics.coverage ? fmt::format(", coverage {:.1f}%", 100 * *metrics.coverage) : "");
}

std::string format_baseline(const Metrics& metrics, std::span<const std::string> classes) {
  return fmt::format("Baseline, always predicting {}: {}", constant_prediction(metrics, classes),
                     format_scores(metrics.baseline));
}

std::optional<std::string> baseline_warning(const Metrics& metrics, std::span<const std::string> classes) {
  constexpr const char* kOpening = "Warning: the model does not beat the baseline";
  const Baseline& baseline = metrics.baseline;
  // Nothing can beat the constant on rows that all have one target.
  if (error_of(baseline) == 0 || baseline.rmse == 0) return std::nullopt;
  if (!metrics.accuracy) {
    if (error_of(metrics) < error_of(baseline)) return std::nullopt;
    return fmt::format("{}. Its {} is {:.6g}, and always predicting {} gives {:.6g}", kOpening,
                       error_in_words(metrics), error_of(metrics), constant_prediction(metrics, classes),
                       error_of(baseline));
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
