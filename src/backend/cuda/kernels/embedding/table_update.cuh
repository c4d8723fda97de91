// The optimiser's step on the rows of an embedding's table that a batch has used.
#pragma once

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda {

/// Sums the gradient of each run of equal codes in a batch's sorted uses, and advances that row of the table.
/// A window of uses is loaded at once, four lanes to a use, and a run belongs to the window in which it
/// starts. The whole block sums what lies beyond the window, since one popular category can fill much of a
/// batch.
template <class Optimizer>
class TableUpdate {
 public:
  /// `deltas` are the fragments of the inputs' gradient, `delta_tiles` to a tile of rows. `scratch` is
  /// `kTableScratchBytes` of shared memory.
  __forceinline__ TableUpdate(const Job& job, int step, int table, const char* deltas, int delta_tiles,
                              char* scratch)
      : table_(job.lookups.tables[table]),
        values_(job.values[step].under(table_.rule)),
        uses_(job.lookups.uses + job.start(step) * job.lookups.count + static_cast<Index>(table) * job.batch),
        count_(job.rows(step)),
        deltas_(reinterpret_cast<const float*>(deltas)),
        delta_tiles_(delta_tiles),
        terms_(reinterpret_cast<Terms*>(scratch)) {}

  /// The first `kTableWarps` warps take the windows that start among the uses from `first` to `end`.
  __forceinline__ void run(int first, int end) const {
#pragma unroll 1
    for (first = round_up(first, kUseWindow); first < min(end, count_); first += kUseWindow) {
#pragma unroll 1
      for (int column = 0; column < table_.width; column += kTile) advance(first, column + lane() % 4);
    }
  }

 private:
  static constexpr int kInFlight = 8;

  /// Every fourth of 16 columns.
  struct alignas(16) Quarter {
    float values[4];

    void add(const Quarter& other) {
#pragma unroll
      for (int i = 0; i < 4; ++i) values[i] += other.values[i];
    }
  };

  /// The window's uses, and then each warp's sum of those beyond it.
  struct Terms {
    static constexpr int kCount = kUseWindow + kTableWarps;
    Quarter deltas[kCount][4];
    int codes[kCount];
  };
  static_assert(sizeof(Terms) <= kTableScratchBytes);

  /// A barrier of their own, since the kernel may have more computing warps.
  static void sync() {
    asm volatile("bar.sync %0, %1;" ::"n"(int{kTableBarrier}), "n"(kTableWarps * kLanes) : "memory");
  }

  [[nodiscard]] CodeUse use_at(int place) const {
    return place >= 0 && place < count_ ? uses_[place] : CodeUse{-1, 0};
  }

  [[nodiscard]] __forceinline__ Quarter delta_of(int row, int column, bool wanted) const {
    Quarter delta{};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int input = table_.first_input + column + 4 * i;
      const Index tile = static_cast<Index>(row / kTile) * delta_tiles_ + input / kTile;
      if (wanted && column + 4 * i < table_.width)
        delta.values[i] = deltas_[tile * kTileArea + Fragment::place(row % kTile, input % kTile)];
    }
    return delta;
  }

  /// The warp's share of the sum of the uses of `code` from `first` on.
  [[nodiscard]] __forceinline__ Quarter sum_beyond(int first, int code, int column) const {
    Quarter sum{};
#pragma unroll 1
    for (bool more = true; more; first += kInFlight * kUseWindow) {
      CodeUse uses[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        uses[i] = use_at(first + i * kUseWindow + static_cast<int>(threadIdx.x / 4));
#pragma unroll
      for (const CodeUse use : uses) sum.add(delta_of(use.row, column, use.code == code));
      more = uses[kInFlight - 1].code == code;
    }
#pragma unroll
    for (float& value : sum.values) {
      for (int distance = 4; distance < kLanes; distance *= 2)
        value += __shfl_xor_sync(kAllLanes, value, distance);
    }
    return sum;
  }

  __forceinline__ void advance(int first, int column) const {
    Terms& terms = *terms_;
    const int own = static_cast<int>(threadIdx.x / 4);
    const CodeUse use = use_at(first + own);
    const bool leads = use.code >= 0 && use_at(first + own - 1).code != use.code;
    const int last = use_at(first + kUseWindow - 1).code;
    const bool overruns =
        last >= 0 && use_at(first + kUseWindow).code == last && use_at(first - 1).code != last;

    const Index start = static_cast<Index>(use.code) * table_.width + column;
    const auto for_own_values = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (leads && column + 4 * i < table_.width) visit(i, start + 4 * i);
      }
    };
    const DeviceState& state = table_.state;
    formula::Parameter row[4]{};
    for_own_values([&](int i, Index at) { row[i] = {state.weights[at], state.first[at], state.second[at]}; });

    Quarter sum = delta_of(use.row, column, use.code >= 0);
    const Quarter beyond = overruns ? sum_beyond(first + kUseWindow, last, column) : Quarter{};
    const auto publish = [&](int term, const Quarter& delta, int code) {
      terms.deltas[term][lane() % 4] = delta;
      if (lane() % 4 == 0) terms.codes[term] = code;
    };
    publish(own, sum, use.code);
    if (lane() < 4)
      publish(kUseWindow + static_cast<int>(threadIdx.x / kLanes), beyond, overruns ? last : -1);
    sync();
    for (int term = own + 1; leads && term < Terms::kCount && terms.codes[term] == use.code; ++term)
      sum.add(terms.deltas[term][lane() % 4]);
    // The next window reuses the terms.
    sync();

    for_own_values([&](int i, Index at) {
      const formula::Parameter next = Optimizer::advance(row[i], sum.values[i], values_);
      state.weights[at] = next.weight;
      state.first[at] = next.first;
      state.second[at] = next.second;
    });
  }

  EmbeddingTable table_;
  StepValues values_;
  const CodeUse* uses_;
  int count_;
  const float* deltas_;
  int delta_tiles_;
  Terms* terms_;
};

}  // namespace sprintnn::cuda
