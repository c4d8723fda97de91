// How a table's targets become what the network learns, and its outputs become predictions.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/error_profile.hpp"
#include "data/scaling.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

/// What turns the network's outputs into probabilities or values. `exp` comes after a target's spread, and
/// `sigmoid` before it.
enum class Link { identity, softmax, sigmoid, log_softmax, exp };

/// An imported softmax along one axis of a row: each group has `size` outputs, `stride` apart.
struct SoftmaxGroups {
  int size = 0;  ///< 0 for the whole row.
  int stride = 1;
};

/// One of the two is filled, row after row.
struct EncodedTargets {
  std::vector<int> classes = {};
  std::vector<float> numbers = {};
  /// The labels that are none of the classes. Their rows have the class -1.
  std::vector<std::string> unseen = {};
};

/// A model of more targets keeps no errors, which would take more room than a small network.
constexpr std::size_t kMostCalibratedTargets = 64;

struct TargetEncoding {
  std::vector<std::string> names;
  Link link = Link::identity;
  /// For classification, as first spelt in the data.
  std::vector<std::string> classes;
  /// One for each column, except for classes. Those of labels change nothing.
  std::vector<Spread> spreads;
  SoftmaxGroups groups = {};
  /// What `decode` leaves out of each column, so that float32 keeps its digits; empty if that is 0 for all.
  std::vector<double> offsets = {};
  /// The power of the deviance that trains the model: 1 for Poisson, 2 for gamma, and Tweedie's between them.
  /// Without one, a network under `Link::exp` learns the targets' logarithms.
  std::optional<double> power = {};
  /// If there are any, each target has a column for each of them.
  std::vector<double> quantiles = {};
  std::vector<std::string> quantile_columns = {};
  /// For `Task::multilabel`, how each target spells no and then yes.
  std::vector<std::string> answers = {};
  /// One for each target, without its offset, if the training held rows out and they still describe the
  /// weights.
  std::vector<ErrorProfile> errors = {};
  /// What `Model::with_threshold` and `Model::with_interval` were given.
  std::optional<double> threshold = {};
  std::optional<double> interval = {};

  /// Neither `task` nor `loss` is `automatic`. The options give the loss's arguments and the transform.
  static TargetEncoding fit(const Table& table, Task task, Loss loss, const TrainOptions& options);

  void set_quantiles(std::vector<double> wanted);
  /// These two throw `OptionError` if the value, or the kind of model, does not allow it.
  void set_threshold(double probability);
  void set_interval(double share);
  /// Whatever changes the weights must call this.
  void forget_errors() {
    errors.clear();
    interval.reset();
  }
  /// Gives a column this spread, and an offset if it lies far from 0.
  void scale(std::size_t column, Spread spread);

  [[nodiscard]] double offset(std::size_t column) const { return offsets.empty() ? 0 : offsets[column]; }
  [[nodiscard]] Task task() const {
    return !classes.empty() ? Task::classify : answers.empty() ? Task::regress : Task::multilabel;
  }
  /// The network's outputs. Two classes under a sigmoid need only one.
  [[nodiscard]] int outputs() const;
  /// What `decode` gives for each row.
  [[nodiscard]] const std::vector<std::string>& columns() const {
    return !classes.empty() ? classes : quantiles.empty() ? names : quantile_columns;
  }
  [[nodiscard]] std::size_t columns_per_target() const { return std::max<std::size_t>(quantiles.size(), 1); }
  /// The target's column, or that of its quantile nearest to the median.
  [[nodiscard]] std::size_t central_column(std::size_t target) const;
  /// Whether the central column is a best guess of the target, as quantiles other than the median are not.
  [[nodiscard]] bool predicts_centre() const {
    return quantiles.empty() || quantiles[central_column(0)] == 0.5;
  }

  /// The same outputs as the scores of classes 0, 1 and so on, if they may be: an imported network with
  /// several unscaled outputs does not say what they are.
  [[nodiscard]] std::optional<TargetEncoding> as_class_scores() const;

  /// Whether the loss and the transform are defined for a target of this value.
  [[nodiscard]] bool can_learn(double value) const {
    return link != Link::exp || value > 0 || (value == 0 && power && *power < 2);
  }
  /// Throws `DataError` for the first target that is not.
  void require_learnable(const Table& table) const;
  /// What a column's spread describes: its target's values, or their logarithms.
  [[nodiscard]] std::vector<double> values_to_scale(const Table& table, std::size_t column) const;

  /// What the loss is given for a target of this value.
  [[nodiscard]] float encode(std::size_t column, double value) const;
  [[nodiscard]] EncodedTargets encode(const Table& table) const;
  /// One row's outputs as probabilities, or as values in their original units, less their offsets.
  void decode(std::span<const float> outputs, std::span<float> values) const;
  /// Sorts each target's quantiles in some rows, so that they never cross.
  void order_quantiles(std::span<float> values) const;
  /// The output that `decode` makes this column from.
  [[nodiscard]] std::size_t source_of(std::size_t column, std::span<const float> outputs) const;

  /// The class to predict from a row of decoded values.
  [[nodiscard]] int choose_class(std::span<const float> values) const;
  [[nodiscard]] float label_threshold() const { return static_cast<float>(threshold.value_or(0.5)); }
  /// The range that the link keeps a regression's values in, and so their intervals too.
  [[nodiscard]] std::pair<double, double> range() const;
  /// The ends of the `interval` around a prediction. All three include the offset.
  [[nodiscard]] std::pair<double, double> interval_around(std::size_t target, double prediction) const;
};

/// The same target with its distinct values spelt out.
TargetColumn with_spellings(const TargetColumn& target);

/// In the order of their values. Numbers that are equal are one class however they are spelt.
std::vector<std::string> classes_of(const TargetColumn& target);

/// Text, and whole numbers with few distinct values, are classes, unless those look like a score.
Task guess_task(const Table& table);

}  // namespace sprintnn
