#include "train/recipes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/text.hpp"
#include "step/optimizer_schedule.hpp"
#include "train/portfolio.hpp"

namespace sprintnn {
namespace {

/// The two recipes for a table that is not blended: under SGD, or from a checkpoint of format 1.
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

void fill_in_encoding(TrainOptions& options, const Recipe::Encoding& encoding) {
  if (options.scaling == Scaling::automatic) options.scaling = encoding.scaling;
  if (!encoding.bins) options.bins = 0;
  options.periodic = options.periodic.value_or(encoding.waves);
  options.sigma = options.sigma.value_or(encoding.sigma);
  // Whoever sets the dropout would not expect another beside it.
  options.input_dropout = options.input_dropout.value_or(options.dropout ? 0 : encoding.input_dropout);
}

TrainOptions fill_in(TrainOptions options, const TrainingData& data, Index rows, const Recipe& recipe) {
  // The caller gets these settings back, and may keep them for longer than what those refer to.
  options.stop = nullptr;
  options.on_note = {};
  options.on_progress = {};
  options.read_validation = {};
  options.bins = data.bins;
  if (recipe.encoding) fill_in_encoding(options, *recipe.encoding);
  if (options.network.empty() && data.start == nullptr) {
    if (options.hidden.empty()) options.hidden = recipe.hidden;
    options.activation = options.activation.value_or(recipe.activation);
    options.dropout = options.dropout.value_or(recipe.dropout);
  }
  const auto usual_batch = std::bit_floor(std::clamp<std::size_t>(data.own_rows() / 16, 16, 256));
  options.batch =
      static_cast<int>(std::min<Index>(options.batch.value_or(recipe.batch.value_or(usual_batch)), rows));
  const Index steps = ceil_div(rows, *options.batch);
  options.epochs = options.epochs.value_or(
      recipe.epochs.value_or(std::lround(recipe.length * usual_epochs(data, rows, steps))));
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

Recipe random_recipe(std::uint64_t seed, int trial) {
  Draws draws(seed, trial);
  const int depth = draws.one_of({2, 3, 3, 4});
  const int width = draws.one_of({64, 128, 128, 192, 256});
  return {.hidden = std::vector<int>(depth, width),
          .activation = draws.one_of({Activation::relu, Activation::silu, Activation::gelu}),
          .dropout = draws.one_of({0.0, 0.0, 0.05, 0.1, 0.2, 0.3}),
          .rate = draws.between(1e-3, 2e-2),
          .shrinkage = draws.between(0.2, 8),
          .length = draws.one_of({0.5, 1.0, 1.0, 2.0})};
}

Recipe numbered_recipe(const TrainOptions& options, const TrainingData& data, Index rows, int number) {
  const bool is_siren = data.coordinates == CoordinateEncoding::siren;
  if (data.start != nullptr) return {.rate = is_siren ? kSteadySirenRate : 1e-3};
  if (data.blends) return portfolio_recipe(data, options, rows, number);
  if (number >= usual_setting_count(options, data)) return random_recipe(options.seed, number);
  if (is_siren) return {.rate = kSirenRate};
  return data.table_defaults ? table_recipe(data, number > 0) : Recipe{};
}

}  // namespace

double two_digits(double value) { return parse_number(fmt::format("{:.2g}", value)).value_or(value); }

int usual_members(const TrainingData& data) {
  if (data.start != nullptr) return static_cast<int>(data.start->members.size());
  return data.table_defaults && data.own_rows() < kLargeTableRows ? 5 : 1;
}

int usual_setting_count(const TrainOptions& options, const TrainingData& data) {
  if (data.blends) return portfolio_size(data, options.effort);
  const bool leaves_a_choice = !((options.activation || !options.activation_expression.empty()) &&
                                 options.dropout && options.weight_decay);
  return data.table_defaults && leaves_a_choice ? 2 : 1;
}

TrainOptions numbered_settings(const TrainOptions& options, const TrainingData& data, Index rows,
                               int number) {
  return fill_in(options, data, rows, numbered_recipe(options, data, rows, number));
}

}  // namespace sprintnn
