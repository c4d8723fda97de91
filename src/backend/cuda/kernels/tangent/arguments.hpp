// What the host passes to the tangent pass's kernels. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda::tangents {

constexpr int kThreads = 256;
/// Values move in fours.
constexpr int kQuad = 4;
/// A block of `finish_gradient` takes so many parameters, and shares their parts among its threads.
constexpr int kSummedAtOnce = kLanes;

/// The distance between lines of `count` values, at which eight neighbouring lines start in different banks.
constexpr int pitch_for(int count) { return (ceil_div(count, kQuad) | 1) * kQuad; }

/// A sum in fixed point, which does not depend on its order. It is `high` × 2^-20 + `low` × 2^-60.
struct ExactSum {
  long long high;
  long long low;
};

template <class Real>
struct Arguments {
  /// As `ParameterLayout` has them. A hash grid's table lies apart.
  const Real* parameters;
  const Real* table;
  const Real* rows;
  Index count;
  /// One for each of a row's residuals; null for ones.
  const Real* factors;
  /// One for each residual; null for the residuals themselves.
  const Real* weights;

  // Any of the results may be null.
  Real* residuals;
  Real* by_inputs;
  /// Each block adds to a part of the gradient by all but the table.
  Real* parts;
  ExactSum* table_sums;
  /// It must be zeros. With it, no gradient is summed.
  Real* jacobian;
  Index by_residual;
  Index by_parameter;

  /// For each block, if shared memory has no room.
  Real* scratch;
};

/// What becomes of a gradient: it is stored, or with `rate` Adam follows it.
template <class Real>
struct Finish {
  Real* parts;
  int part_count;
  int count;  ///< Of the values in a part.
  ExactSum* table_sums;
  Index table_count;
  /// Value i of a part goes to `results[places[i]]`, and of the table to `table_results[i]`.
  const int* places;
  Real* results;
  Real* table_results;
  /// Both as a point has them, with the table first. They are null unless Adam runs.
  Real* first;
  Real* second;
  Real rate;
  Real first_decay;
  Real second_decay;
  Real epsilon;
};

}  // namespace sprintnn::cuda::tangents
