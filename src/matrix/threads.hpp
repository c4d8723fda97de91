// What the multiply and the inverse both need in order to run on threads.
#pragma once

#include <hwy/aligned_allocator.h>
#include <omp.h>

#include <algorithm>
#include <atomic>

#include "core/arithmetic.hpp"
#include "core/memory.hpp"
#include "matrix/ieee_mode.hpp"

namespace sprintnn {

/// Starts on a cache line, and is not initialised.
template <class T>
class Scratch {
 public:
  explicit Scratch(Index size)
      : memory_(allocate_checked(size * sizeof(T), [=] { return hwy::AllocateAligned<T>(size); })) {}

  [[nodiscard]] T* get() const { return memory_.get(); }

 private:
  hwy::AlignedFreeUniquePtr<T[]> memory_;  // NOLINT(modernize-avoid-c-arrays): Highway's type.
};

/// A thread is worth waking only for several microseconds of work.
inline int threads_worth_using(double multiply_adds, int threads) {
  constexpr double kLeastEach = 3e5;
  return static_cast<int>(std::clamp<double>(multiply_adds / kLeastEach, 1, threads));
}

/// Calls `work(thread, index)` for each index below `count`, on whichever thread is free.
template <class Work>
void share_out(Index count, int threads, Work work) {
  if (threads == 1 || count == 1) {
    for (Index index = 0; index < count; ++index) work(0, index);
    return;
  }
  std::atomic<Index> next = 0;
#pragma omp parallel num_threads(threads)
  {
    const ScopedIeeeMode mode;
    for (Index index = 0; (index = next.fetch_add(1, std::memory_order_relaxed)) < count;)
      work(omp_get_thread_num(), index);
  }
}

/// Part `index` of `parts` nearly even ones starts here, on a multiple of `unit`.
constexpr Index part_start(Index whole, Index unit, Index parts, Index index) {
  return std::min(whole, ceil_div(whole, unit) * index / parts * unit);
}

}  // namespace sprintnn
