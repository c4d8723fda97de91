#pragma once

#include "core/samples.hpp"
#include "data/targets.hpp"
#include "formats/model/model_file.hpp"
#include "model/input_encoding.hpp"

namespace sprintnn {

/// A table made ready for training: all that a model's members share. It is a pure function of the table and
/// the options, and nothing changes it afterwards.
struct TrainingData {
  /// Throws for options that are wrong, or do not suit the table.
  TrainingData(const Table& source, const TrainOptions& options);

  /// Set if the network asks for the values of each picture in another order than the source has them.
  std::shared_ptr<const Table> transposed;
  const Table& table;
  Loss loss = Loss::squared;
  /// Whether the defaults are those for tables, and not those for pictures and given networks.
  bool table_defaults = false;
  /// As `TrainOptions::bins`, with its default filled in.
  std::optional<int> bins;
  InputEncoding inputs;
  TargetEncoding targets;
  EncodedTargets encoded;
  /// Of rows and their classes together, with a mean of 1. Empty if all rows weigh the same.
  std::vector<float> weights;

  [[nodiscard]] Samples samples() const { return table.samples(encoded.classes, encoded.numbers, weights); }
  [[nodiscard]] FittedModel model_of(std::vector<Member> members) const;
};

}  // namespace sprintnn
