#include "model/mean_figures.hpp"

#include <cmath>

namespace sprintnn {
namespace {

template <class Scores>
void set_mean_of_figure(std::span<const Scores> targets, std::optional<double> Scores::* figure,
                        Scores& mean) {
  const bool squared = figure == &Scores::rmse;
  const bool may_lack = figure == &Scores::auc || figure == &Scores::average_precision;
  double sum = 0;
  double count = 0;
  for (const Scores& scores : targets) {
    if (may_lack && !(scores.*figure)) continue;
    sum += std::pow((scores.*figure).value_or(NAN), squared ? 2 : 1);
    ++count;
  }
  if (count > 0 && !std::isnan(sum)) mean.*figure = squared ? std::sqrt(sum / count) : sum / count;
}

template <class Scores>
void set_means_of_shared_figures(std::span<const Scores> targets, Scores& mean) {
  for (const auto figure :
       {&Scores::accuracy, &Scores::log_loss, &Scores::auc, &Scores::average_precision, &Scores::rmse,
        &Scores::mae, &Scores::r2, &Scores::deviance, &Scores::pinball_loss})
    set_mean_of_figure(targets, figure, mean);
}

}  // namespace

void set_mean_figures(std::span<const Metrics> targets, Metrics& mean) {
  std::vector<Baseline> baselines;
  baselines.reserve(targets.size());
  for (const Metrics& metrics : targets) baselines.push_back(metrics.baseline);
  set_means_of_shared_figures<Baseline>(baselines, mean.baseline);
  set_means_of_shared_figures(targets, mean);
  set_mean_of_figure(targets, &Metrics::coverage, mean);
}

}  // namespace sprintnn
