// A block's tile of points, whose values stay on the chip from the inputs to the gradient.
//
// `Rule` is generated. It has the type `Real`; the constants kPoints (in a tile), kStreams, kInputs, kColumns
// (of a row), kResiduals, kParameters, kTableValues and kPartValues (of those that learn), kScratch (values
// for each block), kBlocks (on a multiprocessor), kParametersOnChip, kScratchOnChip and kJacobian; and the
// functions `forward` and `backward`. A tensor lies in the scratch as [column][stream][point], with its
// columns a pitch apart.
#pragma once

#include "backend/cuda/kernels/sync.cuh"
#include "backend/cuda/kernels/tangent/arguments.hpp"
#include "backend/cuda/kernels/unrolled.cuh"

namespace sprintnn::cuda::tangents {

/// Shares the indices out among the threads. Routines that run side by side start at different ones.
template <int Count, int FirstThread = 0>
__forceinline__ void for_each_index(auto visit) {
#pragma unroll 1
  for (int i = static_cast<int>((threadIdx.x + kThreads - FirstThread % kThreads) % kThreads); i < Count;
       i += kThreads)
    visit(i);
}

template <class Real, int Count>
struct alignas(Count == 1 ? sizeof(Real) : sizeof(uint4)) Run {
  Real values[Count];

  Real& operator[](int i) { return values[i]; }
  Real operator[](int i) const { return values[i]; }
};

template <int Count, class Real>
Run<Real, Count>& run_at(Real* first) {
  return *reinterpret_cast<Run<Real, Count>*>(first);
}

template <int Count, class Real>
Run<Real, Count> run_at(const Real* first) {
  return *reinterpret_cast<const Run<Real, Count>*>(first);
}

constexpr long long kSpoiltSum = 1LL << 62U;

/// A term that is too large, or NaN, makes the sum NaN.
inline void add_exactly(ExactSum& sum, double term) {
  const auto add = [](long long& limb, long long units) {
    if (units != 0)
      atomicAdd(reinterpret_cast<unsigned long long*>(&limb), static_cast<unsigned long long>(units));
  };
  if (fabs(term) < 0x1p20) {
    const double high = rint(term * 0x1p20);
    add(sum.high, static_cast<long long>(high));
    add(sum.low, static_cast<long long>(rint((term * 0x1p20 - high) * 0x1p40)));
  } else {
    atomicMax(&sum.high, kSpoiltSum);
  }
}

inline double value_of(const ExactSum& sum) {
  if (sum.high > kSpoiltSum / 2) return __longlong_as_double(-1);
  return static_cast<double>(sum.high) * 0x1p-20 + static_cast<double>(sum.low) * 0x1p-60;
}

template <class Generated>
struct Tile {
  using Rule = Generated;
  using Real = typename Rule::Real;
  static constexpr int kPoints = Rule::kPoints;
  static constexpr int kRows = Rule::kStreams * kPoints;
  static constexpr int kPitch = pitch_for(kRows);
  /// Of a tensor that has no stream but the value.
  static constexpr int kFlatPitch = pitch_for(kPoints);

  const Arguments<Real>& arguments;
  Index first;
  int count;
  /// Whose rows of the Jacobian this pass makes.
  int residual;

  [[nodiscard]] const Real* parameters() const {
    return Rule::kParametersOnChip ? reinterpret_cast<const Real*>(shared_memory()) : arguments.parameters;
  }
  [[nodiscard]] Real* scratch() const {
    if constexpr (!Rule::kScratchOnChip)
      return arguments.scratch + static_cast<Index>(blockIdx.x) * Rule::kScratch;
    return reinterpret_cast<Real*>(shared_memory()) + (Rule::kParametersOnChip ? Rule::kParameters : 0);
  }
  /// The points past the end repeat the last, and weigh nothing.
  [[nodiscard]] const Real* row(int point) const {
    return arguments.rows + (first + min(point, count - 1)) * Rule::kColumns;
  }

  [[nodiscard]] bool makes_jacobian() const { return Rule::kJacobian && arguments.jacobian != nullptr; }
  [[nodiscard]] bool goes_back() const { return makes_jacobian() || arguments.parts != nullptr; }
  /// `learned` counts as a point does.
  [[nodiscard]] Real& jacobian(int point, Index learned) const {
    return arguments.jacobian[((first + point) * Rule::kResiduals + residual) * arguments.by_residual +
                              learned * arguments.by_parameter];
  }
  /// In this block's part of the gradient. Only one thread ever adds to a place, so the order is fixed; an
  /// atomic add only spares it the wait.
  [[nodiscard]] Real* part(Index learned) const {
    return arguments.parts + static_cast<Index>(blockIdx.x) * Rule::kPartValues +
           (learned - Rule::kTableValues);
  }

  /// Stores one of a point's residuals, and returns what its slopes are to be multiplied by.
  [[nodiscard]] Real weigh(int point, int index, Real value) const {
    if (point >= count) return 0;
    const Index place = (first + point) * Rule::kResiduals + index;
    const Real factor = arguments.factors != nullptr ? arguments.factors[index] : 1;
    if (makes_jacobian()) return index == residual ? factor : 0;
    if (arguments.residuals != nullptr) arguments.residuals[place] = factor * value;
    return factor * (arguments.weights != nullptr ? arguments.weights[place] : factor * value);
  }
};

}  // namespace sprintnn::cuda::tangents
