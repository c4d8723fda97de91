// What `TargetEncoding` makes of the members' mean: a class, or an interval.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "data/targets.hpp"

namespace sprintnn {

void TargetEncoding::set_threshold(double probability) {
  if (!(probability >= 0 && probability <= 1))
    fail<OptionError>("a threshold is a probability from 0 to 1, not {}", probability);
  if (task() == Task::regress)
    fail<OptionError>("a threshold is for classes, and the model predicts numbers; drop it");
  if (classes.size() > 2)
    fail<OptionError>("a threshold is for two classes, and the model has {}; drop it", classes.size());
  if (link != Link::softmax && link != Link::sigmoid)
    fail<OptionError>(
        "a threshold is a probability, and the model gives other scores; export it with a softmax");
  threshold = probability;
}

void TargetEncoding::set_interval(double share) {
  if (!(share > 0 && share < 1))
    fail<OptionError>("an interval's share is above 0 and below 1, such as 0.9, not {}", share);
  if (task() != Task::regress)
    fail<OptionError>("an interval is for numbers, and the model predicts classes; drop it");
  if (!quantiles.empty())
    fail<OptionError>("the model predicts quantiles, and any two of them are an interval; ask for no other");
  if (names.size() > kMostCalibratedTargets)
    fail<OptionError>("intervals are for up to {} targets, and the model has {}; train a model for fewer",
                      kMostCalibratedTargets, names.size());
  if (errors.empty()) {
    fail<OptionError>(
        "an interval needs the model's errors on held-out rows, and it has none. Train it anew with rows "
        "held out; an imported model, an older one and one that was trained further lack them");
  }
  if (static_cast<double>(errors.front().rows) < rows_to_calibrate(share)) {
    fail<OptionError>(
        "an interval for a share of {} needs {} held-out rows, and the training had {}; ask for a smaller "
        "share, or hold out more",
        share, rows_to_calibrate(share), errors.front().rows);
  }
  interval = share;
}

int TargetEncoding::choose_class(std::span<const float> values) const {
  // In float32, so that a probability which is printed as the threshold reaches it.
  if (threshold) return values[1] >= static_cast<float>(*threshold) ? 1 : 0;
  return static_cast<int>(std::ranges::max_element(values) - values.begin());
}

std::pair<double, double> TargetEncoding::range() const {
  return {link == Link::identity ? -HUGE_VAL : 0, link == Link::sigmoid ? 1 : HUGE_VAL};
}

std::pair<double, double> TargetEncoding::interval_around(std::size_t target, double prediction) const {
  const auto [below, above] = errors[target].multiples(interval.value());
  const double size = errors[target].size_at(prediction - offset(target));
  return {std::max(prediction + below * size, range().first),
          std::min(prediction + above * size, range().second)};
}

}  // namespace sprintnn
