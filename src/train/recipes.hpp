// The settings that fill in what a user's options leave unset. docs/tables.md gives the reasons.
#pragma once

#include <cmath>
#include <initializer_list>
#include <optional>
#include <vector>

#include "core/random.hpp"
#include "train/training_data.hpp"

namespace sprintnn {

/// From here on, a setting trains one network and not one for each fold.
constexpr Index kLargeTableRows = 250000;

struct Recipe {
  /// Of a network that starts with a periodic layer.
  struct Encoding {
    Scaling scaling;
    bool bins;
    int waves;
    double sigma;
    double input_dropout;
  };

  std::vector<int> hidden = {256, 256};
  Activation activation = Activation::relu;
  double dropout = 0;
  double rate = 3e-3;
  /// Rate times decay, summed over the run: left alone, a weight would shrink by e to this power. It means
  /// the same for any number of steps, as the decay itself does not. Unset: AdamW's usual decay.
  std::optional<double> shrinkage = {};
  /// Relative to the usual number of epochs.
  double length = 1;
  /// In place of the usual ones.
  std::optional<int> batch = {};
  std::optional<int> epochs = {};
  std::optional<Encoding> encoding = {};
};

/// The random choices of one trial of a search.
class Draws {
 public:
  Draws(std::uint64_t seed, int trial) : key_(random_key(seed, Stream::search, trial)) {}

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_bits(key_, taken_++) % choices.size()];
  }
  /// Evenly in the logarithm.
  double between(double least, double most) {
    return least * std::pow(most / least, (1 + random_symmetric(key_, taken_++)) / 2);
  }

 private:
  unsigned key_;
  unsigned taken_ = 0;
};

/// So that a setting, as it is printed, gives the same model again.
double two_digits(double value);

int usual_members(const TrainingData& data);

/// How many settings `train` chooses among, if it has held-out rows.
int usual_setting_count(const TrainOptions& options, const TrainingData& data);

/// For members that each learn from `rows` rows. The first numbers give the settings of `train`, the
/// likeliest first, and later ones the further trials of a search, which depend on the seed alone.
TrainOptions numbered_settings(const TrainOptions& options, const TrainingData& data, Index rows, int number);

}  // namespace sprintnn
