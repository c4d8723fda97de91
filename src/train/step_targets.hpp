// What further training holds a model's outputs to. Nothing here allocates once it has met a size.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "core/samples.hpp"
#include "data/targets.hpp"
#include "expr/loss_function.hpp"

namespace sprintnn {

/// Fills in `automatic`. Throws `OptionError` if that loss, or any, does not suit the model's outputs.
LossFunction loss_to_continue(const TargetEncoding& targets, Loss asked);

/// Whether each row's target is then a class.
inline bool takes_classes(const TargetEncoding& targets, Loss loss) {
  return targets.task() == Task::classify || loss == Loss::cross_entropy;
}

/// So that the weights' unit does not change the effective rate. Throws `DataError` for bad ones.
void scale_to_mean_one(std::span<const float> weights, std::vector<float>& scaled);

/// Whether a number varies, and if so its root-mean-square distance from `constant` in the rows where it
/// does.
template <class Values>
std::optional<double> distance_from(double constant, const Values& values) {
  double squares = 0;
  Index count = 0;
  for (const double value : values) {
    if (std::isnan(value) || value == constant) continue;
    squares += (value - constant) * (value - constant);
    ++count;
  }
  return count > 0 ? std::optional(std::sqrt(squares / static_cast<double>(count))) : std::nullopt;
}

/// Checks and encodes the targets that a caller gives for one step.
class StepTargets {
 public:
  /// Returns `samples` with those targets and weights, which are valid until the next call. A target that was
  /// constant so far gets its scale in `encoding` from the first rows in which it varies.
  template <class Value>
  Samples attach(Samples samples, TargetEncoding& encoding, Loss loss, std::span<const Value> targets,
                 std::span<const float> weights);

 private:
  std::vector<int> classes_;
  std::vector<float> numbers_;
  std::vector<float> weights_;
};

}  // namespace sprintnn
