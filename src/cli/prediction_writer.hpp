// Writes predictions as they come, in memory that does not grow with the rows.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "sprintnn/model.hpp"

namespace sprintnn::cli {

class PredictionWriter {
 public:
  /// Takes the output, a part at a time. A part of CSV is whole lines.
  using Sink = std::function<void(std::string_view)>;

  PredictionWriter() = default;
  PredictionWriter(const PredictionWriter&) = delete;
  PredictionWriter& operator=(const PredictionWriter&) = delete;
  virtual ~PredictionWriter() = default;

  virtual void add(const Predictions& predictions) = 0;
  /// `rows` is their number in all.
  virtual void finish(std::size_t rows) = 0;
};

enum class PredictionFormat { csv, npy, json };

/// `scores` adds the classes' probabilities, or the spread among a regression's members.
std::unique_ptr<PredictionWriter> make_prediction_writer(PredictionFormat format, const Model& model,
                                                         bool scores, PredictionWriter::Sink sink);

}  // namespace sprintnn::cli
