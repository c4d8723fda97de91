// What comes before and after the tangent kernel, whatever its rule.
#pragma once

#include "backend/cuda/kernels/tangent/tile.cuh"

namespace sprintnn::cuda::tangents {

/// For a caller who holds the flat vector. `moves` has each parameter's place in that, and then in the
/// layout.
extern "C" __global__ void lay_out_parameters(const float* flat, const int* moves, int count,
                                              float* parameters) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) parameters[moves[2 * i + 1]] = flat[moves[2 * i]];
}

template <class Real>
__forceinline__ void use_gradient(const Finish<Real>& finish, Index learned, Real gradient, Real& result) {
  if (finish.first == nullptr) {
    result = gradient;
  } else if (const Real square = gradient * gradient; isfinite(square)) {
    const Real first = finish.first[learned] =
        gradient + finish.first_decay * (finish.first[learned] - gradient);
    const Real second = finish.second[learned] =
        square + finish.second_decay * (finish.second[learned] - square);
    result -= finish.rate * first / (sqrt(second) + finish.epsilon);
  }
}

/// Adds up the parts in a fixed order, and leaves them and the table's sums 0. The table's blocks come last.
template <class Real>
__global__ void __launch_bounds__(kThreads) finish_gradient(const __grid_constant__ Finish<Real> finish) {
  constexpr int kWarps = kThreads / kSummedAtOnce;
  constexpr int kInFlight = 17;
  follow_earlier_kernels();
  if (const Index block = Index{blockIdx.x} - ceil_div(finish.count, kSummedAtOnce); block >= 0) {
    const Index i = block * kThreads + threadIdx.x;
    if (i >= finish.table_count) return;
    const ExactSum sum = finish.table_sums[i];
    if (sum.high != 0 || sum.low != 0) finish.table_sums[i] = {};
    return use_gradient(finish, i, static_cast<Real>(value_of(sum)), finish.table_results[i]);
  }
  const int i = static_cast<int>(blockIdx.x) * kSummedAtOnce + lane();
  Real sum = 0;
  for (int first = static_cast<int>(threadIdx.x / kLanes); i < finish.count && first < finish.part_count;
       first += kInFlight * kWarps) {
    const auto for_each_part = [&](auto visit) {
      unrolled<kInFlight>([&](int turn) {
        if (const Index part = first + turn * kWarps; part < finish.part_count)
          visit(turn, finish.parts[part * finish.count + i]);
      });
    };
    Real terms[kInFlight]{};
    for_each_part([&](int turn, Real term) { terms[turn] = term; });
    for_each_part([&](int /*turn*/, Real& term) { term = 0; });
    unrolled<kInFlight>([&](int turn) { sum += terms[turn]; });
  }
  auto* const of_warps = reinterpret_cast<Real*>(shared_memory());
  of_warps[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= kLanes || i >= finish.count) return;
  unrolled<kWarps - 1>([&](int other) { sum += of_warps[(other + 1) * kLanes + lane()]; });
  use_gradient(finish, finish.table_count + i, sum, finish.results[finish.places[i]]);
}

}  // namespace sprintnn::cuda::tangents
