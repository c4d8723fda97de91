// The two routines of a step that touch the embeddings' tables.
#pragma once

#include "backend/cuda/kernels/embedding/look_up.cuh"
#include "backend/cuda/kernels/tiled/elementwise.cuh"

namespace sprintnn::cuda::tiled {

constexpr int kComputeThreads = kComputeWarps * kLanes;

struct GatherEmbedded : TileByTile<GatherEmbedded> {
  static __forceinline__ void run(const auto& worker) {
    const bool keeps_hot_rows = worker.job().lookups.hot_floats > 0;
    if (keeps_hot_rows) copy_hot_rows(worker.job().lookups, worker.task);
    TileByTile::run(worker);
    // The next task may use the same shared memory.
    if (keeps_hot_rows) sync_warps(kComputeWarps);
  }

  static __forceinline__ auto tiles(const auto& worker, int row) {
    const TileRows rows = worker.locate(row);
    return writer(worker, row, [&worker, rows](int column) {
      return gather_embedded(worker.job(), rows, column, worker.kernel.result.width, hot());
    });
  }

 private:
  static_assert(kHotFloats * sizeof(float) <= sizeof(SharedHeader::partial_sums));
  static float* hot() { return reinterpret_cast<float*>(header().partial_sums); }

  static void copy_hot_rows(const Lookups& lookups, const Task& task) {
    for_tables_in(lookups, task.column * kTile, (task.column + task.columns) * kTile,
                  [](int, const EmbeddingTable& table) {
                    for (int i = static_cast<int>(threadIdx.x); i < table.hot_rows * table.pitch;
                         i += kComputeThreads)
                      hot()[table.hot_start + i] = table.state.weights[i];
                  });
    sync_warps(kComputeWarps);
  }
};

/// Sums the gradient of each run of equal codes in a batch's sorted uses, and advances that row of the table.
/// A window of uses is loaded at once, four lanes to a use, and a run belongs to the window in which it
/// starts. The whole block sums what lies beyond the window, since one popular category can fill much of a
/// batch.
template <class Optimizer>
class TableUpdate {
 public:
  /// Takes the windows that start among the uses from `first` to `end`.
  static __forceinline__ void run(const Job& job, int step, const KernelArguments& kernel, int first,
                                  int end) {
    const TableUpdate update(job, step, kernel);
#pragma unroll 1
    for (first = round_up(first, kUseWindow); first < min(end, update.count_); first += kUseWindow) {
#pragma unroll 1
      for (int column = 0; column < update.table_.width; column += kTile)
        update.advance(first, column + lane() % 4);
    }
  }

 private:
  static_assert(kUseWindow * 4 == kComputeThreads);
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
    static constexpr int kCount = kUseWindow + kComputeWarps;
    Quarter deltas[kCount][4];
    int codes[kCount];
  };
  static_assert(sizeof(Terms) <= sizeof(SharedHeader::partial_sums));

  __forceinline__ TableUpdate(const Job& job, int step, const KernelArguments& kernel)
      : table_(job.lookups.tables[kernel.layer_index]),
        values_(job.values[step].under(table_.rule)),
        uses_(job.lookups.uses + job.start(step) * job.lookups.count +
              static_cast<Index>(kernel.layer_index) * job.batch),
        count_(job.rows(step)),
        deltas_(reinterpret_cast<const float*>(kernel.first.fragments)),
        delta_tiles_(tiles_in(kernel.first.width)) {}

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
    Terms& terms = *reinterpret_cast<Terms*>(header().partial_sums);
    const int own = static_cast<int>(threadIdx.x / 4);
    const CodeUse use = use_at(first + own);
    const bool leads = use.code >= 0 && use_at(first + own - 1).code != use.code;
    const int last = use_at(first + kUseWindow - 1).code;
    const bool overruns =
        last >= 0 && use_at(first + kUseWindow).code == last && use_at(first - 1).code != last;

    const Index start = static_cast<Index>(use.code) * table_.pitch + column;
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
    sync_warps(kComputeWarps);
    for (int term = own + 1; leads && term < Terms::kCount && terms.codes[term] == use.code; ++term)
      sum.add(terms.deltas[term][lane() % 4]);
    // The next window reuses the terms.
    sync_warps(kComputeWarps);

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
};

template <class Optimizer>
struct UpdateEmbedding {
  static void fetch(const auto& worker) { worker.ring.pass(); }

  static __forceinline__ void run(const auto& worker) {
    worker.ring.release();
    const Task& task = worker.task;
    TableUpdate<Optimizer>::run(worker.job(), worker.step, worker.kernel, task.depth * kTile,
                                (task.depth + task.depths) * kTile);
  }
};

}  // namespace sprintnn::cuda::tiled
