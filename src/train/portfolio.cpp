#include "train/portfolio.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/ranks.hpp"
#include "devices/devices.hpp"

namespace sprintnn {
namespace {

/// What differs between the recipes, before the table's size and the effort scale it.
struct Style {
  Activation activation;
  int depth;
  Scaling scaling;
  bool bins;
  double sigma;
  double input_dropout;
  double dropout;
  double rate;
  double shrinkage;
  /// Of its run, relative to the usual one of each effort. Noisy tables are best served by short runs.
  double quick_length;
  double thorough_length;
};

constexpr auto kStyles = [] {
  using enum Activation;
  using enum Scaling;
  // clang-format off
  return std::to_array<Style>({
      {relu, 3, robust,   false, 0.7,  0,    0.05, 6e-3,   1.5, 1,   1},
      {silu, 3, quantile, true,  0.15, 0.1,  0.1,  6e-3,   2,   1,   0.3},
      {relu, 3, robust,   true,  1,    0,    0,    8e-3,   1,   1,   1},
      {relu, 2, robust,   false, 0.1,  0,    0.4,  4e-3,   1,   1,   0.6},
      {gelu, 3, robust,   false, 0.15, 0,    0.25, 1.2e-2, 1.5, 1,   0.6},
      {relu, 2, quantile, false, 0.1,  0.15, 0.3,  3e-3,   4,   0.6, 0.5},
      {relu, 3, quantile, false, 1.5,  0,    0,    5e-3,   3,   1,   1},
      {relu, 3, robust,   false, 0.03, 0.1,  0.3,  2e-3,   3,   1,   1},
      {silu, 3, quantile, false, 0.3,  0.2,  0.2,  5e-3,   6,   1,   0.6},
      {relu, 3, quantile, true,  0.3,  0,    0.2,  2e-3,   1,   1,   0.15},
      {gelu, 3, robust,   true,  0.5,  0,    0,    6e-3,   3,   1,   1},
      {relu, 1, robust,   true,  0.3,  0.3,  0.3,  4e-3,   4,   1,   0.25},
      {relu, 3, robust,   false, 3,    0,    0.15, 3e-3,   4,   1,   0.5},
      {silu, 2, robust,   false, 0.05, 0.05, 0,    8e-3,   2,   1,   0.5},
      {relu, 3, quantile, false, 0.3,  0.05, 0.5,  3e-3,   2,   1,   1},
      {relu, 2, robust,   true,  0.1,  0.2,  0.1,  3e-3,   8,   1,   0.5}});
  // clang-format on
}();

/// The widest periodic layer that the GPU's ensemble kernel takes.
constexpr int kWidestTogether = 1024;

Style random_style(std::uint64_t seed, int number) {
  Draws draws(seed, number);
  const double length = draws.one_of({0.5, 1.0, 1.0, 2.0});
  return {
      .activation = draws.one_of({Activation::relu, Activation::relu, Activation::silu, Activation::gelu}),
      .depth = draws.one_of({2, 3, 3, 4}),
      .scaling = draws.one_of({Scaling::robust, Scaling::quantile}),
      .bins = draws.one_of({false, true}),
      .sigma = two_digits(draws.between(0.03, 3)),
      .input_dropout = draws.one_of({0.0, 0.0, 0.1, 0.2}),
      .dropout = draws.one_of({0.0, 0.0, 0.1, 0.2, 0.3, 0.4}),
      .rate = draws.between(1.5e-3, 1.5e-2),
      .shrinkage = draws.between(0.5, 8),
      .quick_length = length,
      .thorough_length = length / 2};
}

int layer_width(Index table_rows, bool thorough, int depth) {
  const int quick = table_rows < 500 ? 48 : table_rows < 3000 ? 96 : 128;
  if (thorough) return table_rows < 500 ? 128 : 256;
  return depth < 3 ? quick * 4 / 3 / kTile * kTile : quick;
}

/// As many as bring the layer to about `room` outputs, and a few even if the other inputs fill that.
int waves_within(const PeriodicColumns& columns, int room) {
  constexpr int kMostWaves = 15;
  if (columns.numbers == 0) return 0;
  const int fewest = columns.numbers <= 64 ? 3 : columns.numbers <= 200 ? 1 : 0;
  const auto fitting = [&](int outputs) { return (outputs - columns.outputs()) / columns.numbers; };
  return std::max(0, std::min(std::clamp(fitting(room), fewest, kMostWaves), fitting(kWidestTogether)));
}

double blend_epochs(Index rows, Index batch, bool thorough) {
  const auto count = static_cast<double>(rows);
  const auto steps = static_cast<double>(ceil_div(rows, batch));
  if (thorough)
    return std::max({std::min(100.0, 7000 / steps), 1500 / steps, std::clamp(2e7 / count, 4.0, 20.0)});
  return std::max({std::min(60.0, 200000 / count), 300 / steps, std::clamp(6e6 / count, 2.0, 6.0)});
}

}  // namespace

Effort effort_for(const TrainOptions& options, const TrainingData& data) {
  if (options.effort != Effort::automatic || !data.blends) return options.effort;
  const bool fits = data.inputs.periodic_columns(Scaling::robust, false, 0).outputs() <= kWidestTogether;
  const bool has_gpu =
      fits && choose_device(options.execution, kLongTraining).kind == ChosenDevice::Kind::cuda;
  return on_any_rank(joined_ranks(), !has_gpu) ? Effort::quick : Effort::thorough;
}

int portfolio_size(const TrainingData& data, Effort effort) {
  if (effort == Effort::thorough) return kStyles.size();
  return data.own_rows() < kLargeTableRows ? 6 : 3;
}

Recipe portfolio_recipe(const TrainingData& data, const TrainOptions& options, Index rows, int number) {
  const Style style = number < std::ssize(kStyles) ? kStyles.at(number) : random_style(options.seed, number);
  const bool thorough = options.effort == Effort::thorough;
  const Index table_rows = data.own_rows();
  const auto columns = [&](bool bins) { return data.inputs.periodic_columns(Scaling::robust, bins, 0); };
  const bool bins = options.bins || (style.bins && columns(true).outputs() <= kWidestTogether);
  const int width = layer_width(table_rows, thorough, style.depth);
  const Index usual_batch = table_rows < 3000
                                ? std::clamp<Index>(std::bit_floor<std::size_t>(table_rows / 8), 16, 64)
                            : table_rows < 12000 ? 128
                                                 : 256;
  const Index batch = std::min<Index>(options.batch.value_or(usual_batch), rows);
  const double length = thorough ? style.thorough_length : style.quick_length;
  return {.hidden = std::vector(style.depth, width),
          .activation = style.activation,
          .dropout = style.dropout,
          .rate = style.rate,
          .shrinkage = style.shrinkage,
          .batch = static_cast<int>(batch),
          .epochs = static_cast<int>(std::ceil(length * blend_epochs(rows, batch, thorough))),
          .encoding = Recipe::Encoding{.scaling = style.scaling,
                                       .bins = bins,
                                       .waves = waves_within(columns(bins), thorough ? 256 : 128),
                                       .sigma = style.sigma,
                                       .input_dropout = style.input_dropout}};
}

}  // namespace sprintnn
