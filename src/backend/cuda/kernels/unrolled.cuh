#pragma once

namespace sprintnn::cuda {

/// Calls `visit(i)` with constant indices, so that the arrays that they select stay in registers. The closure
/// goes by reference, as nested ones that are passed by value can take NVRTC minutes to compile.
template <int Count>
__forceinline__ void unrolled(const auto& visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

}  // namespace sprintnn::cuda
