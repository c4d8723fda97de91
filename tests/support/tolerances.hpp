#pragma once

#include <span>

#include "support/cases.hpp"

namespace sprintnn::test {

/// Bounds on `relative_error` against the float64 reference. Those for bfloat16 follow from its rounding
/// error, and from the problem's depth, widths, batch and steps.
class Tolerances {
 public:
  /// The problem must outlive this.
  Tolerances(const Problem& problem, Precision precision);

  [[nodiscard]] double outputs() const;
  /// Outputs that also carry the error of the weights' movement.
  [[nodiscard]] double trained_outputs() const { return 3 * outputs(); }
  [[nodiscard]] double input_gradient() const;

  /// These two are for one parameter's part of `expected`, which is the reference's whole flat vector.
  [[nodiscard]] double gradient(const Parameter& parameter, std::span<const float> expected) const;
  [[nodiscard]] double movement(const Parameter& parameter, std::span<const float> expected,
                                Index steps) const;

 private:
  [[nodiscard]] double flipped_slopes(NodeId first_node) const;

  const Problem& problem_;
  bool bf16_;
};

}  // namespace sprintnn::test
