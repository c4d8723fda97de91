// Sorts the batches' codes. They do not depend on the weights, so a whole launch's batches are sorted at
// once, off the steps' critical path.
#pragma once

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda {

/// One block's stable radix sort. Each warp keeps a run of the uses, and a count of each digit in it.
template <int Warps>
class UseSorter {
 public:
  explicit UseSorter(int count)
      : first_(warp() * round_up(ceil_div(count, Warps), kLanes)),
        end_(min(count, first_ + round_up(ceil_div(count, Warps), kLanes))),
        counts_(all_counts() + warp() * kSortDigits) {}

  __forceinline__ void for_own_uses(auto visit) const {
#pragma unroll 4
    for (int i = first_ + lane(); i < end_; i += kLanes) visit(i);
  }

  /// Sorts by the byte of the codes at `shift`, and writes `finish(use)`.
  __forceinline__ void pass(const CodeUse* from, CodeUse* to, int shift, auto finish) const {
    const auto digit_of = [&](CodeUse use) { return (use.code >> shift) % kSortDigits; };
    for (int digit = lane(); digit < kSortDigits; digit += kLanes) counts_[digit] = 0;
    __syncwarp();
    for_own_uses([&](int i) { atomicAdd(counts_ + digit_of(from[i]), 1); });
    counts_to_places();

    const auto use_at = [&](int i) { return i < end_ ? from[i] : CodeUse{}; };
    CodeUse next = use_at(first_ + lane());
    for (int i = first_ + lane(); i - lane() < end_; i += kLanes) {
      const CodeUse use = next;
      next = use_at(i + kLanes);
      const int digit = digit_of(use);
      const unsigned peers = lanes_with(digit) & __ballot_sync(kAllLanes, i < end_);
      const int rank = __popc(peers & ((1U << lane()) - 1));
      const int place = counts_[digit] + rank;
      __syncwarp();
      if (i < end_) to[place] = finish(use);
      if (i < end_ && rank == 0) counts_[digit] = place + __popc(peers);
      __syncwarp();
    }
    __syncthreads();
  }

 private:
  static_assert(Warps * kLanes >= kSortDigits);

  static int* all_counts() { return reinterpret_cast<int*>(shared_memory()); }

  static unsigned lanes_with(int digit) {
    unsigned lanes = kAllLanes;
#pragma unroll
    for (int bit = 1; bit < kSortDigits; bit *= 2) {
      const unsigned set = __ballot_sync(kAllLanes, (digit & bit) != 0);
      lanes &= (digit & bit) != 0 ? set : ~set;
    }
    return lanes;
  }

  /// Each count becomes the place of the warp's first use with that digit. Thread d sees to digit d.
  void counts_to_places() const {
    const int digit = static_cast<int>(threadIdx.x);
    int* const totals = all_counts() + Warps * kSortDigits;
    __syncthreads();
    if (digit < kSortDigits) {
      int total = 0;
      for (int other = 0; other < Warps; ++other) total += all_counts()[other * kSortDigits + digit];
      totals[digit] = total;
    }
    __syncthreads();
    if (digit < kSortDigits) {
      int place = 0;
      for (int lower = 0; lower < digit; ++lower) place += totals[lower];
      for (int other = 0; other < Warps; ++other) {
        int& count = all_counts()[other * kSortDigits + digit];
        place += count;
        count = place - count;
      }
    }
    __syncthreads();
  }

  int first_;
  int end_;
  int* counts_;
};

/// Sorts the uses of one table in one batch, which `block` counts batch after batch. The uses of a row that
/// another rank updates become -1.
template <int Warps>
__forceinline__ void sort_batch(const Job& job, int block, CodeUse* uses, CodeUse* spare) {
  const int step = block / job.lookups.count;
  const int index = block % job.lookups.count;
  const EmbeddingTable table = job.lookups.tables[index];
  int passes = 1;
  while (passes < 4 && table.categories >> (8 * passes) != 0) ++passes;
  const auto buffer = [&](int passes_left) {
    return (passes_left % 2 == 0 ? uses : spare) + static_cast<Index>(block) * job.batch;
  };

  const UseSorter<Warps> sorter(job.rows(step));
  sorter.for_own_uses([&](int row) {
    const int source = static_cast<int>(job.list[job.start(step) + row]);
    const int code = __ldg(job.samples.codes + job.samples.row_start(source, 1) + index);
    buffer(passes)[row] = {code < 0 ? table.categories : code, row};
  });
  for (int pass = 0; pass < passes; ++pass) {
    sorter.pass(buffer(passes - pass), buffer(passes - pass - 1), 8 * pass, [&](CodeUse use) {
      if (pass < passes - 1) return use;
      if (use.code == table.categories) use.code = -1;
      if (use.code >= 0 && table.places != nullptr)
        use.code = table.places[use.code] < table.stored_rows ? table.places[use.code] : -1;
      return use;
    });
  }
}

}  // namespace sprintnn::cuda
