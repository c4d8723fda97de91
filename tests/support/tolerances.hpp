#pragma once

#include "support/cases.hpp"

namespace sprintnn::test {

/// Bounds on `relative_error` against the float64 reference, from the precision and the problem's sizes.
class Tolerances {
 public:
  Tolerances(const Case& c, Precision precision);

  [[nodiscard]] double outputs() const;
  [[nodiscard]] double trained_outputs() const;
  /// These two are for the `count` parameters that start at `first` in the flat vector.
  [[nodiscard]] double gradient(Index first, Index count) const;
  [[nodiscard]] double movement(Index first, Index count) const;

 private:
  bool bf16_;
  bool kinks_;
  bool adaptive_;
};

}  // namespace sprintnn::test
