#include "train/recipes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/random.hpp"
#include "core/text.hpp"
#include "step/optimizer_schedule.hpp"

namespace sprintnn {
namespace {

/// From here on, one wider network learns more than several in the same time.
constexpr Index kLargeTableRows = 250000;

struct Recipe {
  std::vector<int> hidden = {256, 256};
  Activation activation = Activation::relu;
  double dropout = 0;
  double rate = 3e-3;
  /// Rate times decay, summed over the run: left alone, a weight would shrink by e to this power. It means
  /// the same for any number of steps, as the decay itself does not. Unset: AdamW's usual decay.
  std::optional<double> shrinkage = {};
  /// Relative to the usual number of epochs.
  double length = 1;
};

Recipe table_recipe(const TrainingData& data, bool smooth) {
  const int width = data.own_rows() < kLargeTableRows ? 128 : 256;
  return {.hidden = {width, width, width},
          .activation = smooth ? Activation::silu : Activation::relu,
          .dropout = smooth || width > 128 ? 0 : 0.1,
          .rate = 5e-3,
          .shrinkage = smooth ? 4 : 0.8};
}

double usual_epochs(const TrainingData& data, Index rows, Index steps_per_epoch) {
  constexpr double kFewestSteps = 1000;
  constexpr double kFewestTableSteps = 400;
  constexpr double kTableRowsSeen = 400000;
  constexpr double kLargeTableRowsSeen = 6000000;
  const auto steps = static_cast<double>(steps_per_epoch);
  if (!data.table_defaults) return std::max(20.0, std::ceil(kFewestSteps / steps));
  const double fewest = std::clamp(kLargeTableRowsSeen / static_cast<double>(rows), 2.0, 6.0);
  return std::max(std::clamp(kTableRowsSeen / static_cast<double>(rows), fewest, 40.0),
                  kFewestTableSteps / steps);
}

/// So that a setting, as it is printed, gives the same model again.
double two_digits(double value) { return parse_number(fmt::format("{:.2g}", value)).value_or(value); }

TrainOptions fill_in(TrainOptions options, const TrainingData& data, Index rows, const Recipe& recipe) {
  // The caller gets these settings back, and may keep them for longer than what those refer to.
  options.stop = nullptr;
  options.on_note = {};
  options.on_progress = {};
  options.read_validation = {};
  options.bins = data.bins;
  if (options.network.empty() && data.start == nullptr) {
    if (options.hidden.empty()) options.hidden = recipe.hidden;
    options.activation = options.activation.value_or(recipe.activation);
    options.dropout = options.dropout.value_or(recipe.dropout);
  }
  const auto usual_batch = std::bit_floor(std::clamp<std::size_t>(data.own_rows() / 16, 16, 256));
  options.batch = static_cast<int>(std::min<Index>(options.batch.value_or(usual_batch), rows));
  const Index steps = ceil_div(rows, *options.batch);
  options.epochs = options.epochs.value_or(std::lround(recipe.length * usual_epochs(data, rows, steps)));
  constexpr double kSgdRateRatio = 0.05 / 3e-3;
  options.learning_rate = options.learning_rate.value_or(
      two_digits(recipe.rate * (is_adam(options.optimizer) ? 1 : kSgdRateRatio)));
  if (!options.weight_decay && options.optimizer == Optimizer::adamw) {
    // A run that the user has cut short must not have its weights wiped out in a few steps.
    constexpr double kMostDecay = 5;
    const double rate_sum = *options.learning_rate * static_cast<double>(steps) * *options.epochs / 2;
    options.weight_decay =
        recipe.shrinkage ? two_digits(std::min(kMostDecay, *recipe.shrinkage / rate_sum)) : 0.01;
  }
  options.weight_decay = options.weight_decay.value_or(0);
  return options;
}

}  // namespace

int usual_members(const TrainingData& data) {
  if (data.start != nullptr) return static_cast<int>(data.start->members.size());
  return data.table_defaults && data.own_rows() < kLargeTableRows ? 5 : 1;
}

std::vector<TrainOptions> usual_settings(const TrainOptions& options, const TrainingData& data, Index rows) {
  if (data.start != nullptr) return {fill_in(options, data, rows, {.rate = 1e-3})};
  if (!data.table_defaults) return {fill_in(options, data, rows, {})};
  const TrainOptions sharp = fill_in(options, data, rows, table_recipe(data, false));
  if (options.activation && options.dropout && options.weight_decay) return {sharp};
  return {sharp, fill_in(options, data, rows, table_recipe(data, true))};
}

TrainOptions random_settings(const TrainOptions& options, const TrainingData& data, Index rows, int trial) {
  const unsigned key = random_key(options.seed, Stream::search, trial);
  unsigned draws = 0;
  const auto one_of = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random_bits(key, draws++) % choices.size()];
  };
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, (1 + random_symmetric(key, draws++)) / 2);
  };
  const int depth = one_of({2, 3, 3, 4});
  const int width = one_of({64, 128, 128, 192, 256});
  return fill_in(options, data, rows,
                 {.hidden = std::vector<int>(depth, width),
                  .activation = one_of({Activation::relu, Activation::silu, Activation::gelu}),
                  .dropout = one_of({0.0, 0.0, 0.05, 0.1, 0.2, 0.3}),
                  .rate = between(1e-3, 2e-2),
                  .shrinkage = between(0.2, 8),
                  .length = one_of({0.5, 1.0, 1.0, 2.0})});
}

}  // namespace sprintnn
