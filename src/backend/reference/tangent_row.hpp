// The tangent pass on one row, in plain loops.
#pragma once

#include "backend/least_squares.hpp"

namespace sprintnn::reference {

/// A step's values are [stream][column].
using Streams = std::vector<std::vector<double>>;

class TangentRow {
 public:
  /// It runs the forward pass. The graph and the parameters must outlive it.
  TangentRow(const TangentGraph& graph, std::span<const double> parameters, const InputScaling& scaling,
             std::span<const double> row);

  [[nodiscard]] const Streams& outputs() const { return values_.back(); }
  /// From the gradient by the outputs, it adds to that by the parameters that learn, and returns that by the
  /// network's own inputs.
  std::vector<double> backward(const Streams& by_outputs, std::span<double> by_parameters) const;

 private:
  /// Every step but `Pointwise` is linear. For each of its terms this calls `visit(stream, column, operand,
  /// the operand's column, factor, the factor's place among the parameters that learn)`. An operand of -1
  /// stands for 1.
  template <class Visit>
  void for_each_term(int step, Visit visit) const;
  /// The streams of each operand in turn, in one column.
  [[nodiscard]] std::vector<double> variables_of(int step, int column) const;

  const TangentGraph& graph_;
  std::span<const double> parameters_;
  std::vector<Streams> values_;
};

}  // namespace sprintnn::reference
