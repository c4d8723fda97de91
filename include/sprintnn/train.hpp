#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "sprintnn/dataset.hpp"
#include "sprintnn/model.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

/// Each row is predicted by those members alone that did not learn from it.
struct HeldOutPredictions {
  /// In rising order, from 0: rows of the dataset, or of the one that `TrainOptions::read_validation` gave.
  std::vector<std::size_t> rows = {};
  /// Row after row: each class's probability, or each target in its original units.
  std::vector<double> values = {};
};

struct BlendPart {
  int number = 0;         ///< As `Progress::setting` counts them.
  TrainOptions settings;  ///< As `TrainResult::settings`.
  std::size_t networks = 0;
};

struct TrainResult {
  Model model;
  std::string device;   ///< Where it ran, as `Execution::device` names it.
  Precision precision;  ///< Never `automatic`.
  Schedule schedule;    ///< Never `automatic`.
  std::size_t rows;     ///< Rows trained on, without those that every member held out.
  std::size_t steps;    ///< Of all the model's members.
  int epochs;           ///< Of the first member.
  int best_epoch;       ///< The epoch whose weights the first member holds.
  double loss;          ///< Mean training loss of the epochs that were kept.
  /// Each held-out row is scored by those members alone that did not learn from it. The scaling, bins and
  /// categories are fitted on all the dataset's rows, held-out ones too, but never on those of
  /// `read_validation`.
  std::optional<Metrics> validation;
  double seconds;
  /// The options, with the first member's layers, bins, rate, decay, dropout, epochs and batch filled in, and
  /// without `stop` and the callbacks.
  TrainOptions settings;
  /// A self-contained HTML page, if `TrainOptions::report` asked for one.
  std::string report;
  /// Whether `TrainOptions::stop` cut it short. There is then no report.
  bool stopped;
  /// What `validation` scores.
  HeldOutPredictions held_out = {};
  /// With a report: for each feature, how much the error that the report plots grows when its values are
  /// shuffled. Empty for pictures, and above 500 features.
  std::vector<double> importances = {};
  /// How many settings competed, and those whose networks the model holds, in the order of its members.
  int tried_settings = 1;
  std::vector<BlendPart> blend = {};
  /// Why `auto` took the CPU although there is an NVIDIA driver, as the end of a sentence. Otherwise empty.
  std::string gpu_passed_over = {};
};

/// The same data, options and device give a bit-identical model.
TrainResult train(const Dataset& data, const TrainOptions& options = {});

/// As `train`, but from the model's weights, on data that `Model::read` gave or that has the same columns.
/// The model decides the networks and the encodings, so the options may not. The peak rate is 0.001 unless
/// given.
TrainResult fine_tune(const Model& model, const Dataset& data, const TrainOptions& options = {});

struct SearchOptions {
  int trials = 20;
  /// Trials that would end later are given up, though one is always finished. After a split by time, training
  /// again on all the rows comes on top of this. The model then depends on the machine's speed.
  std::optional<double> seconds = {};
};

struct Trial {
  int number = 0;         ///< Counted from 1. The first are the settings that `train` would try.
  TrainOptions settings;  ///< As `TrainResult::settings`.
  /// On the first folds, which every trial is scored on.
  Metrics screening;
  /// On all the folds, if the trial got that far.
  std::optional<Metrics> validation;
  bool in_model = false;
};

struct SearchResult {
  /// Its model is the mean of the members of those trials that blend best.
  TrainResult training;
  /// The best first. Trials that diverged or ran out of time in the screening are left out.
  std::vector<Trial> leaderboard;
};

/// Tries random layers, activations, dropout, rates, decays and epochs by cross-validation. Whatever
/// `options` sets stays fixed.
SearchResult search(const Dataset& data, const SearchOptions& search_options = {},
                    const TrainOptions& options = {});

}  // namespace sprintnn
