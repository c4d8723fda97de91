#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sprintnn/dataset.hpp"
#include "sprintnn/device.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

struct FittedModel;

struct Predictions {
  std::size_t rows = 0;
  /// What the columns of `values` are: the classes, the regression's targets, or each target's quantiles
  /// under names such as "price_q0.1".
  std::vector<std::string> columns;
  /// Row after row: each class's or label's probability, or each target in its original units.
  std::vector<float> values;
  /// For classification, each row's likeliest class or that which the model's threshold picks, as an index
  /// into `columns`. For `Task::multilabel`, 1 or 0 for each of `values`.
  std::vector<int> classes;
  /// For a regression with several members, their sample standard deviation for each of `values`.
  std::vector<float> spreads = {};
  /// For a regression, `values` again. A target that lies far from 0, as 1e9 + x does, keeps its digits only
  /// here.
  std::vector<double> values_float64 = {};
  /// For a folder of pictures, each row's file within it.
  std::vector<std::string> files = {};
  /// The columns of `StreamOptions::keep`, and their cells, row after row.
  std::vector<std::string> kept_columns = {};
  std::vector<std::string> kept = {};
  /// From a model `with_interval`: the ends of the interval around each of `values_float64`.
  std::vector<double> lows = {};
  std::vector<double> highs = {};
};

struct ReadOptions {
  /// Whether the targets are needed, as for `Model::evaluate`.
  bool targets = false;
  /// A file that holds the targets; implies `targets`.
  std::filesystem::path labels = {};
  /// What is left unset is as in the model's training data, unless the file shows otherwise.
  TextOptions text = {};
  /// Makes a missing value an error in a feature that had none in training. Otherwise it gets a note.
  bool refuse_gaps = false;
};

struct StreamOptions {
  ReadOptions read = {};
  Execution execution = {};
  /// Columns to hand over as text with the predictions, each given as in `LoadOptions`.
  std::vector<std::string> keep = {};
  /// Told what `Dataset::notes` would hold.
  std::function<void(const std::string&)> on_note = {};
};

/// One tensor of a model, with its last axis innermost.
struct WeightArray {
  std::vector<std::size_t> shape;
  std::vector<float> values;
};

/// One or more trained networks with their input encoding and labels. Immutable, cheap to copy, and tied to
/// no device.
class Model {
 public:
  /// A name that ends in ".onnx" means ONNX, here and for `save`; any other is a safetensors file. Give a
  /// channels-last graph its pictures as an array of four axes; in a flat row they must lie channel after
  /// channel.
  static Model load(const std::filesystem::path& path);

  /// An existing file is replaced whole or not at all. A name that ends in ".c", ".h" or ".cu" gives source
  /// code, which `load` cannot read.
  void save(const std::filesystem::path& path) const;

  /// Reads data for this model. Named columns are matched by name, and others are ignored. Without names, the
  /// file may have all the training file's columns, all but the targets, or the features alone.
  [[nodiscard]] Dataset read(const std::filesystem::path& path, const ReadOptions& options = {}) const;
  [[nodiscard]] Dataset read(std::span<const Column> columns, const ReadOptions& options = {}) const;

  [[nodiscard]] Predictions predict(const Dataset& data, const Execution& execution = {}) const;
  [[nodiscard]] Metrics evaluate(const Dataset& data, const Execution& execution = {}) const;

  /// These read and predict a file a part at a time, in memory that does not grow with its rows. `take` gets
  /// the parts in order, on the calling thread. If a late row is refused, `take` has already had the parts
  /// before it.
  void predict_file(const std::filesystem::path& path, const std::function<void(const Predictions&)>& take,
                    const StreamOptions& options = {}) const;
  [[nodiscard]] Metrics evaluate_file(const std::filesystem::path& path,
                                      const StreamOptions& options = {}) const;

  /// The derivative of each of `Predictions::values` by each feature, both in their original units, as
  /// [row][column][feature]. It is 0 for a category and for a missing value.
  [[nodiscard]] std::vector<float> gradients(const Dataset& data, const Execution& execution = {}) const;

  /// The same model, which predicts the second of its two classes wherever that has at least this
  /// probability. Predictions, metrics and saved files follow it. For `Task::multilabel` it holds for each
  /// label.
  [[nodiscard]] Model with_threshold(double probability) const;
  /// The same regression, whose predictions come with intervals that hold this share of the targets. They are
  /// calibrated on the rows that its training held out; without enough of those, this throws `OptionError`.
  /// Row weights do not count. An ensemble's intervals tend to be a little wide, since fewer networks predict
  /// a held-out row than the model averages.
  [[nodiscard]] Model with_interval(double share) const;

  [[nodiscard]] Task task() const;
  /// The names of the columns that the model predicts.
  [[nodiscard]] const std::vector<std::string>& targets() const;
  /// Empty unless the task is `Task::classify`.
  [[nodiscard]] const std::vector<std::string>& classes() const;

  /// The networks whose predictions are averaged.
  [[nodiscard]] std::size_t members() const;

  /// Copies of the tensors, by their names in a model file, such as "layers.0.weight". They act on the
  /// encoded inputs, and give the scaled targets.
  [[nodiscard]] std::map<std::string, WeightArray> weights() const;
  /// A model with these tensors in place of those of the same names. Throws `DataError` for another name,
  /// another shape or a value that is not finite.
  [[nodiscard]] Model with_weights(const std::map<std::string, WeightArray>& weights) const;

  /// The network, its inputs and its outputs, as a JSON object.
  [[nodiscard]] std::string describe() const;

 private:
  friend struct Internals;
  explicit Model(std::shared_ptr<const FittedModel> fitted);
  std::shared_ptr<const FittedModel> fitted_;
};

}  // namespace sprintnn
