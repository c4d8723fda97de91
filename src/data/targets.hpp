// How a table's targets become what the network learns, and its outputs become predictions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/scaling.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

/// What turns the network's outputs into probabilities or values.
enum class Link { identity, softmax, sigmoid, log_softmax };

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

struct TargetEncoding {
  std::vector<std::string> names;
  Link link = Link::identity;
  /// For classification, as first spelt in the data.
  std::vector<std::string> classes;
  /// For regression, one for each target.
  std::vector<Spread> spreads;
  SoftmaxGroups groups = {};
  /// What `decode` leaves out of each target, so that float32 keeps its digits; empty if that is 0 for all.
  std::vector<double> offsets = {};

  /// Neither `task` nor `loss` is `automatic`.
  static TargetEncoding fit(const Table& table, Task task, Loss loss);

  /// Gives a target this spread, and an offset if it lies far from 0.
  void scale(std::size_t target, Spread spread);

  [[nodiscard]] double offset(std::size_t target) const { return offsets.empty() ? 0 : offsets[target]; }
  [[nodiscard]] Task task() const { return classes.empty() ? Task::regress : Task::classify; }
  /// The network's outputs. Two classes under a sigmoid need only one.
  [[nodiscard]] int outputs() const;
  /// What `decode` gives for each row.
  [[nodiscard]] const std::vector<std::string>& columns() const { return classes.empty() ? names : classes; }

  /// The same outputs as the scores of classes 0, 1 and so on, if they may be: an imported network with
  /// several unscaled outputs does not say what they are.
  [[nodiscard]] std::optional<TargetEncoding> as_class_scores() const;

  [[nodiscard]] EncodedTargets encode(const Table& table) const;
  /// One row's outputs as probabilities, or as values in their original units, less their offsets.
  void decode(std::span<const float> outputs, std::span<float> values) const;
};

/// In the order of their values. Numbers that are equal are one class however they are spelt.
std::vector<std::string> classes_of(const TargetColumn& target);

/// Text, and whole numbers with few distinct values, are classes, unless those look like a score.
Task guess_task(const Table& table);

}  // namespace sprintnn
