// Rows and predictions in a caller's own memory. Nothing here allocates once it has met a size.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/engine.hpp"
#include "model/fitted_model.hpp"

namespace sprintnn {

/// Brings rows to the form in which a table would hold them for the model. `Value` is float or double.
class RowStore {
 public:
  explicit RowStore(const FittedModel& model);

  [[nodiscard]] Index features() const { return std::ssize(kinds_); }
  /// Throws `DataError` unless that many values are whole rows.
  [[nodiscard]] Index rows_in(std::size_t values) const;
  [[nodiscard]] bool is_missing(Index feature, double value) const;

  /// The result may be `rows` itself, and is valid until the next call. Throws `DataError` for an infinite
  /// value, and then counts the rows from `first_row`.
  template <class Value>
  Samples store(std::span<const Value> rows, Index first_row = 0);

 private:
  std::vector<ColumnKind> kinds_;
  std::vector<double> offsets_;
  std::vector<double> missing_;
  /// For a plain map, which knows no missing values: the value of each feature that it takes to 0.
  std::vector<float> stand_ins_;
  std::vector<float> stored_;
};

/// Throws `DataError` unless the array that the caller knows by `name` has `width` values for each row.
void require_room(const char* name, std::size_t size, Index rows, Index width);

/// Throws `DataError` if the outputs or the values of that row, counted from 0, are not finite.
void decode_checked(const TargetEncoding& targets, std::span<const float> outputs, std::span<float> values,
                    Index row);

/// Writes the mean of the engines' predictions, in the targets' own units. `decoded` is scratch for one row.
template <class Value>
void predict_mean(std::span<const std::unique_ptr<Engine>> engines, const TargetEncoding& targets,
                  const Samples& samples, Index first_row, std::span<float> decoded, std::span<Value> mean);

}  // namespace sprintnn
