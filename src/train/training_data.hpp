#pragma once

#include "core/samples.hpp"
#include "data/targets.hpp"
#include "expr/loss_function.hpp"
#include "formats/model/model_file.hpp"
#include "model/input_encoding.hpp"
#include "net/coordinates.hpp"

namespace sprintnn {

enum class TrainingRules {
  current,
  /// A checkpoint of format 1 goes on as it began: with its table, its scaling and its way of choosing
  /// epochs.
  format_1,
  /// More rows will come, so nothing is left out for what these lack.
  first_rows
};

/// A table made ready for training: all that a model's members share. It is a pure function of the table and
/// the options, and nothing changes it afterwards.
struct TrainingData {
  /// Throws for options that are wrong, or do not suit the table.
  TrainingData(const Table& source, const TrainOptions& options,
               TrainingRules wanted = TrainingRules::current);
  /// With the encodings of a model to fine-tune, which must outlive it. fine_tuning.cpp has this one.
  TrainingData(const Model& model, const Dataset& data, const TrainOptions& options);

  /// The same encodings, with the rows in this order.
  [[nodiscard]] TrainingData reordered(std::span<const Index> order) const;
  /// The same in all but the values of the features.
  [[nodiscard]] TrainingData with_features(Table changed) const;
  /// The same encodings, with rows to validate on after the others. They must conform to the model.
  [[nodiscard]] TrainingData with_validation(const Table& more, const TrainOptions& options) const;

  TrainingRules rules;
  /// Set if the source has rows of weight 0, or its values are needed in another order or form.
  std::shared_ptr<const Table> adapted;
  const Table& table;
  LossFunction loss = Loss::squared;
  Metric metric = Metric::automatic;
  /// Whether the defaults are those for tables, and not those for pictures and given networks.
  bool table_defaults = false;
  /// Whether those defaults are the unlike settings of portfolio.hpp.
  bool blends = false;
  /// As `TrainOptions::bins`, with its default filled in.
  std::optional<int> bins;
  InputEncoding inputs;
  CoordinateEncoding coordinates = CoordinateEncoding::none;
  TargetEncoding targets;
  EncodedTargets encoded;
  /// Of rows and their classes together, with a mean of 1. Empty if all rows weigh the same.
  std::vector<float> weights;
  /// Each row's place in the dataset that it came from; empty if that is its place here.
  std::vector<Index> origins;
  /// How many of the last rows came from the caller's validation data.
  Index validation_rows = 0;
  /// Whether the codes and embeddings are those of `with_inner_folds`.
  bool has_inner_folds = false;
  /// The model that is fine-tuned, if any.
  const FittedModel* start = nullptr;

  [[nodiscard]] Index origin(Index row) const { return origins.empty() ? row : origins[row]; }
  [[nodiscard]] Index own_rows() const { return table.rows - validation_rows; }
  [[nodiscard]] Samples samples() const { return table.samples(encoded.classes, encoded.numbers, weights); }
  /// In size, among the scaled targets; 0 for classes.
  [[nodiscard]] double largest_target() const;
  [[nodiscard]] FittedModel model_of(std::vector<Member> members) const;

 private:
  /// Takes the encodings of `fitted`, and leaves the weights and the origins empty.
  TrainingData(const TrainingData& fitted, Table rows);
  void weigh_rows(const TrainOptions& options);
};

}  // namespace sprintnn
