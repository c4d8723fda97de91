#include "train/step_targets.hpp"

#include <algorithm>
#include <cfloat>
#include <ranges>
#include <stdexcept>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "model/caller_rows.hpp"
#include "model/number_scores.hpp"

namespace sprintnn {
namespace {

LossFunction natural_loss(const TargetEncoding& targets) {
  switch (targets.link) {
    case Link::identity:
    case Link::exp:
      return targets.classes.empty() ? defining_loss(targets).value_or(Loss::squared) : Loss::cross_entropy;
    case Link::sigmoid:
      return Loss::binary_cross_entropy;
    case Link::softmax:
    case Link::log_softmax:
      if (!targets.classes.empty() && targets.groups.size == 0) return Loss::cross_entropy;
      fail<OptionError>(
          "the model ends in a softmax over parts of its outputs, for which there is no loss; import it "
          "without that softmax");
  }
  throw std::logic_error("unknown link");
}

/// An imported network does not say whether its outputs are numbers or logits.
bool may_give_logits(const TargetEncoding& targets) {
  return targets.link == Link::identity && targets.quantiles.empty() &&
         std::ranges::all_of(targets.spreads,
                             [](const Spread& spread) { return spread.mean == 0 && spread.deviation == 1; });
}

template <class Value>
void encode_step_classes(std::span<const Value> targets, Index classes, std::vector<int>& codes) {
  codes.resize(targets.size());
  for (std::size_t row = 0; row < targets.size(); ++row) {
    const double value = targets[row];
    const bool is_in_range = value >= 0 && value < static_cast<double>(classes);
    codes[row] = is_in_range ? static_cast<int>(value) : 0;
    if (codes[row] == value) continue;
    fail<DataError>("the class of row {} is {}; it must be an index from 0 to {}", row + 1, value,
                    classes - 1);
  }
}

template <class Value>
void check_step_numbers(std::span<const Value> targets, bool are_probabilities,
                        const TargetEncoding& encoding) {
  const std::size_t width = encoding.names.size();
  const double least = are_probabilities ? 0 : -FLT_MAX;
  const double most = are_probabilities ? 1 : FLT_MAX;
  for (std::size_t at = 0; at < targets.size(); ++at) {
    const double value = targets[at];
    if (value >= least && value <= most && encoding.can_learn(value)) continue;
    const char* const range = encoding.can_learn(0) ? "0 or more" : "above 0";
    fail<DataError>("target {} of row {} is {}; for this model it must be {}", at % width + 1, at / width + 1,
                    value,
                    are_probabilities         ? "from 0 to 1"
                    : std::abs(value) <= most ? range
                                              : "finite in float32");
  }
}

/// `values` are those of a column's target, which was constant so far.
template <class Value, class Values>
void scale_if_it_varies(TargetEncoding& encoding, std::size_t column, Values values) {
  const double constant = encoding.spreads[column].mean;
  const bool is_logarithm = encoding.link == Link::exp;
  const auto learnt = [&](double value) {
    // Rounding is no variation: the constant may have come as a double, or gone through a logarithm.
    const bool is_rounded = is_logarithm || std::is_same_v<Value, float>;
    if (is_rounded &&
        static_cast<float>(value) == static_cast<float>(is_logarithm ? std::exp(constant) : constant))
      return constant;
    return is_logarithm ? std::log(value) : value;
  };
  if (const std::optional<double> distance = distance_from(constant, values | std::views::transform(learnt)))
    encoding.scale(column, {constant, *distance});
}

template <class Value>
void encode_step_numbers(std::span<const Value> targets, TargetEncoding& encoding,
                         std::vector<float>& numbers) {
  const std::size_t width = encoding.names.size();
  const std::size_t rows = targets.size() / width;
  const std::size_t columns = encoding.spreads.size();
  numbers.resize(rows * columns);
  for (std::size_t column = 0; column < columns; ++column) {
    const auto value = [&, target = column / encoding.columns_per_target()](std::size_t row) -> double {
      return targets[row * width + target];
    };
    if (encoding.spreads[column].deviation == 0)
      scale_if_it_varies<Value>(encoding, column,
                                std::views::iota(std::size_t{0}, rows) | std::views::transform(value));
    for (std::size_t row = 0; row < rows; ++row)
      numbers[row * columns + column] = encoding.encode(column, value(row));
  }
}

}  // namespace

LossFunction loss_to_continue(const TargetEncoding& targets, Loss asked) {
  LossFunction natural = natural_loss(targets);
  if (asked == Loss::automatic || asked == natural.kind) return natural;
  if (natural == Loss::squared) {
    if (asked == Loss::absolute || asked == Loss::huber) return asked;
    if (asked == Loss::binary_cross_entropy && may_give_logits(targets)) return asked;
    if (asked == Loss::cross_entropy && may_give_logits(targets) && targets.outputs() > 1) return asked;
  }
  if (asked == Loss::expression)
    fail<OptionError>(
        "only fine-tuning takes a loss that is an expression, and only for a plain regression; leave the "
        "loss unset, for {}",
        natural.text());
  fail<OptionError>("the {} loss does not suit the model's outputs; leave the loss unset, for {}",
                    name_of(asked), natural.text());
}

void scale_to_mean_one(std::span<const float> weights, std::vector<float>& scaled) {
  double sum = 0;
  for (std::size_t row = 0; row < weights.size(); ++row) {
    if (!(weights[row] >= 0 && weights[row] <= FLT_MAX))
      fail<DataError>("the weight of row {} is {}; it must be finite, and 0 or more", row + 1, weights[row]);
    sum += weights[row];
  }
  if (!weights.empty() && sum == 0) fail<DataError>("every row's weight is 0");
  scaled.resize(weights.size());
  for (std::size_t row = 0; row < weights.size(); ++row)
    scaled[row] = static_cast<float>(weights[row] / sum * static_cast<double>(weights.size()));
}

template <class Value>
Samples StepTargets::attach(Samples samples, TargetEncoding& encoding, Loss loss,
                            std::span<const Value> targets, std::span<const float> weights) {
  if (!weights.empty()) require_room("weights", weights.size(), samples.rows, 1);
  // The next step of this size may have weights.
  weights_.reserve(samples.rows);
  scale_to_mean_one(weights, weights_);
  samples.weights = weights_;
  const Index columns = std::ssize(encoding.columns());
  if (takes_classes(encoding, loss)) {
    require_room("the classes", targets.size(), samples.rows, 1);
    encode_step_classes(targets, columns, classes_);
    samples.classes = classes_;
    return samples;
  }
  if (columns > 1 && std::ssize(targets) == samples.rows && may_give_logits(encoding)) {
    fail<DataError>(
        "the model has {} targets, not 1; if its outputs are the logits of classes, give the loss "
        "cross-entropy",
        columns);
  }
  require_room("the targets", targets.size(), samples.rows, std::ssize(encoding.names));
  check_step_numbers(targets, loss == Loss::binary_cross_entropy, encoding);
  encode_step_numbers(targets, encoding, numbers_);
  samples.targets = numbers_;
  return samples;
}

template Samples StepTargets::attach(Samples, TargetEncoding&, Loss, std::span<const int>,
                                     std::span<const float>);
template Samples StepTargets::attach(Samples, TargetEncoding&, Loss, std::span<const float>,
                                     std::span<const float>);
template Samples StepTargets::attach(Samples, TargetEncoding&, Loss, std::span<const double>,
                                     std::span<const float>);

}  // namespace sprintnn
