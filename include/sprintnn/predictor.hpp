#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "sprintnn/model.hpp"

namespace sprintnn {

/// Predicts on the calling thread, for real-time callers. It holds its own copy of the
/// weights. Give each thread a predictor of its own.
class Predictor {
 public:
  explicit Predictor(const Model& model);
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  /// The values in a row.
  [[nodiscard]] std::size_t features() const;
  /// The values in a row's prediction.
  [[nodiscard]] std::size_t outputs() const;

  /// What stands for `category` in a row, as the value of the `feature`th feature, from 0. Look it up ahead
  /// of time. A category that the model has never seen is allowed.
  [[nodiscard]] float code(std::size_t feature, std::string_view category) const;

  /// Each value of `row` is a number, a category's `code`, 0 or 1, days since 1970, or NaN if it is missing.
  /// Returns one row of `Predictions::values`, which is valid until the next call. It allocates nothing,
  /// except to throw `DataError` for a row of another length, an infinite value or a result that overflows.
  std::span<const float> predict(std::span<const float> row);

  /// The same, for features or targets that lie so far from 0 that float32 would lose their digits.
  std::span<const double> predict_float64(std::span<const double> row);

  /// For a model `with_interval`: the low and the high end around a prediction of the `target`th target, from
  /// 0. It allocates nothing.
  [[nodiscard]] std::pair<double, double> interval(double prediction, std::size_t target = 0) const;

  /// Predicts any number of rows, which lie one after another, into `outputs`. It allocates nothing after the
  /// first call of a size.
  void predict(std::span<const float> rows, std::span<float> outputs);

  /// Writes one row of `Model::gradients`, as [output][feature], and returns what `predict` does. It
  /// allocates nothing after the first call.
  std::span<const float> jacobian(std::span<const float> row, std::span<float> derivatives);

 private:
  struct Workspace;
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace sprintnn
