// A block takes `Config::kRowTiles` tiles of rows forward, through the loss and backward. Each layer's result
// replaces the last but one in shared memory, and is published for the owners of the weights.
//
// A layer is a generated struct with the types Activation and Cover (of its outputs), and these constants:
//   kIndex, kInputs, kOutputs;
//   kForward, kBackward: its first packed tiles, as in `Patch::layer`;
//   kInput, kDelta, kSlopes: where its input, its output's delta and its slopes are in shared memory;
//   kInputPanel, kDeltaPanel: where the first two are published.
#pragma once

#include "backend/cuda/kernels/ensemble/publisher.cuh"
#include "backend/cuda/kernels/ring.cuh"
#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda::ensemble {

inline const Member& member() { return *reinterpret_cast<const Member*>(shared_memory() + kMemberOffset); }

/// All the block's threads must call this.
template <class T>
__forceinline__ void copy_to_shared(int offset, const T* from, int count) {
  for (unsigned i = threadIdx.x; i < count * sizeof(T) / sizeof(unsigned); i += kThreads)
    reinterpret_cast<unsigned*>(shared_memory() + offset)[i] = reinterpret_cast<const unsigned*>(from)[i];
}

template <class Activation>
constexpr bool kSlopeIsOneBit = false;
template <>
inline constexpr bool kSlopeIsOneBit<formula::Relu> = true;

/// The block's rows times `Terms` × `Columns` packed tiles, which come through the ring.
template <class Config, int Terms, int Columns, int FirstTile, bool Biased>
struct Product {
  using Math = typename Config::Math;
  static constexpr int kTileBytes = Math::Operand::kBytes;
  static constexpr int kRunBytes = Publisher<Config>::kRunBytes;
  static constexpr int kTermBytes = Columns * kTileBytes;
  static constexpr int kBiasBytes = Biased ? Columns * kTile * sizeof(float) : 0;
  static constexpr int kEach =
      ceil_div(Terms, ceil_div(Terms, (Config::kSlotBytes - kBiasBytes) / kTermBytes));
  static constexpr int kUnroll = kEach < Math::kUnroll ? kEach : Math::kUnroll;

  static __forceinline__ void fetch(Ring<Config>& ring, const char* packed) {
#pragma unroll 1
    for (int first = 0; first < Terms; first += kEach) {
      const int biases = first == 0 ? kBiasBytes : 0;
      ring.fetch_slot({packed + FirstTile * kTileBytes + first * kTermBytes - biases, 0,
                       biases + min(kEach, Terms - first) * kTermBytes},
                      1);
    }
  }

  /// The warp's tiles start at `row` and `column`. Any past the last column repeat it.
  template <int Down, int Across>
  static __forceinline__ void run(Fragment (&sums)[Down][Across], Ring<Config>& ring, int input, int row,
                                  int column) {
    static_assert(Config::kRowTiles % Down == 0);
    const char* left[Down];
#pragma unroll
    for (int m = 0; m < Down; ++m)
      left[m] = shared_memory() + input + Publisher<Config>::place(row, 0, Terms) +
                Publisher<Config>::place(m, 0, Terms);
    const auto* biases = reinterpret_cast<const float*>(ring.acquire());
#pragma unroll
    for (int i = 0; i < Down * Across; ++i)
      sums[i / Across][i % Across] =
          Biased ? spread_row(biases, min(column + i % Across, Columns - 1)) : Fragment{};
    const char* slot = reinterpret_cast<const char*>(biases) + kBiasBytes;
    // Rolled, since a step that outgrows the instruction cache runs at the speed of its misses.
#pragma unroll 1
    for (int first = 0; first < Terms; first += kEach) {
      if (first > 0) slot = ring.acquire();
#pragma unroll kUnroll
      for (int term = 0; term < kEach; ++term) {
        if (Terms % kEach != 0 && term == Terms % kEach && first + term == Terms) break;
        const char* right[Across];
#pragma unroll
        for (int n = 0; n < Across; ++n)
          right[n] = slot + (Columns % Across == 0 ? column + n : min(column + n, Columns - 1)) * kTileBytes +
                     term * (kTermBytes - kRunBytes);
        add_tile(sums, left, right, term * kRunBytes);
      }
      ring.release();
#pragma unroll
      for (const char*& panel : left) panel += kEach * kRunBytes;
    }
  }

  /// In float32 a whole tile's instructions would crowd the nearest cache, so it takes a few terms at a time.
  template <int Down, int Across>
  static __forceinline__ void add_tile(Fragment (&sums)[Down][Across], const char* const (&left)[Down],
                                       const char* const (&right)[Across], int offset) {
    if constexpr (kTileBytes == Fragment::kBytes && Down * Across >= 4) {
      constexpr int kTermsAtOnce = Down * Across == 4 ? 8 : 4;
#pragma unroll 1
      for (int first = 0; first < kTile; first += kTermsAtOnce) {
#pragma unroll
        for (int term = 0; term < kTermsAtOnce; ++term)
          Math::add_column(sums, left, right, offset, term, first);
      }
    } else {
      Math::template multiply_add<false>(sums, left, right, offset);
    }
  }

  static void skip(Ring<Config>& ring) { ring.skip(ceil_div(Terms, kEach)); }
};

template <class Config, class Layer>
using Forward = Product<Config, tiles_in(Layer::kInputs), tiles_in(Layer::kOutputs), Layer::kForward, true>;
template <class Config, class Layer>
using Backward =
    Product<Config, tiles_in(Layer::kOutputs), tiles_in(Layer::kInputs), Layer::kBackward, false>;

template <class Config, bool Training, class... Layers>
class Rows {
 public:
  /// `published` is where this member's blocks leave their tensors for each other.
  __forceinline__ Rows(Ring<Config>& ring, int warp, int block, char* published)
      : ring_(ring), warp_(warp), block_(block), publisher_(published, block) {}

  /// The fetching warp calls this to bring in the weights, in the order of their use.
  static __forceinline__ void fetch(Ring<Config>& ring) {
    fetch_from<Layers...>(ring, member().packed_weights);
  }

  /// Looks up the warp's tile of rows, and starts them on their way to the cache.
  __forceinline__ void locate(int step) { locate_for<Layers...>(step); }

  /// Gathers the step's inputs, and ends in a barrier. It needs no weights, so it can run ahead of their
  /// update.
  __forceinline__ void gather(int step) { gather_into<Layers...>(step); }

  /// Takes the gathered rows through the network, and returns the lane's share of their loss.
  __forceinline__ float propagate() {
    loss_ = 0;
    propagate_from<Layers...>();
    return loss_;
  }

  __forceinline__ void signal(unsigned* counter) const { publisher_.signal(counter); }

 private:
  using Math = typename Config::Math;
  static constexpr int kTileBytes = Math::Operand::kBytes;
  static constexpr int kRowTiles = Config::kRowTiles;
  /// The warps that gather one tile of rows.
  static constexpr int kSharers = kPatchWarps / kRowTiles;

  template <class Layer, class... Later>
  static __forceinline__ void fetch_from(Ring<Config>& ring, const char* packed) {
    Forward<Config, Layer>::fetch(ring, packed);
    if constexpr (sizeof...(Later) > 0) fetch_from<Later...>(ring, packed);
    if constexpr (Training && Layer::kIndex > 0) Backward<Config, Layer>::fetch(ring, packed);
  }

  template <class Layer, class... Later>
  __forceinline__ void propagate_from() {
    if constexpr (sizeof...(Later) == 0) {
      finish<Layer>();
    } else {
      step_through<Layer, Later...>();
    }
    if constexpr (Training) hand_on(Layer::kDelta, Layer::kOutputs, Layer::kDeltaPanel);
  }

  template <class Layer, class Next, class... Later>
  __forceinline__ void step_through() {
    forward<Layer, Next>();
    hand_on(Next::kInput, Layer::kOutputs, Next::kInputPanel);
    propagate_from<Next, Later...>();
    if constexpr (Training) backward<Layer, Next>();
  }

  __forceinline__ void hand_on(int offset, int columns, int panel) const {
    if constexpr (Training) {
      publisher_.end_tensor(offset, tiles_in(columns), panel);
    } else {
      sync_warps(kPatchWarps);
    }
  }

  template <class Layer, class...>
  __forceinline__ void locate_for(int step) {
    const Job& job = member().job;
    rows_ = TileRows::locate(job, step, block_ * kRowTiles + warp_ % kRowTiles, job.rows(step));
#pragma unroll 1
    for (int column = warp_ / kRowTiles; Training && column < tiles_in(Layer::kInputs); column += kSharers)
      prefetch_inputs(job.samples, rows_, column, Layer::kInputs);
  }

  template <class Layer, class...>
  __forceinline__ void gather_into(int step) {
    constexpr int kTiles = tiles_in(Layer::kInputs);
    // Loads in flight together, since each waits for the cache at least.
    constexpr int kTogether = kTiles < 4 * kSharers ? ceil_div(kTiles, kSharers) : 4;
    const Job& job = member().job;
    const DeviceSamples samples = job.samples;
    const int row = warp_ % kRowTiles;
    const int panel = Layer::kInputPanel + step % 2 * kTiles;
    if constexpr (Training) {
      rows_.load_labels(samples);
      dropout_key_ = job.values[step].dropout_key;
      per_row_ = 1 / static_cast<float>(job.rows(step));
    }
#pragma unroll 1
    for (int first = warp_ / kRowTiles; first < kTiles; first += kTogether * kSharers) {
      Fragment tiles[kTogether];
#pragma unroll
      for (int i = 0; i < kTogether; ++i)
        tiles[i] = load_inputs(samples, rows_, min(first + i * kSharers, kTiles - 1), Layer::kInputs);
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        const int column = first + i * kSharers;
        if (column >= kTiles) break;
        put<Layer::kInputs, Layer::kInput>(scale_inputs(tiles[i], samples, rows_, column), row, column,
                                           panel);
      }
    }
    hand_on(Layer::kInput, Layer::kInputs, panel);
  }

  /// Calls `visit(sums, row, column)` on the warp's tiles of a product that is as wide as the layer's
  /// outputs.
  template <class Layer, class Multiplication>
  __forceinline__ void multiply(int input, auto visit) {
    using Cover = typename Layer::Cover;
    const int row = Cover::row(warp_, 0);
    const int column = Cover::column(warp_, 0);
    if (row >= kRowTiles || column >= tiles_in(Layer::kOutputs)) return Multiplication::skip(ring_);
    Fragment sums[Cover::kDown][Cover::kAcross];
    Multiplication::run(sums, ring_, input, row, column);
#pragma unroll
    for (int i = 0; i < Cover::kDown * Cover::kAcross; ++i) {
      const int m = i / Cover::kAcross;
      const int n = i % Cover::kAcross;
      if (tiles_in(Layer::kOutputs) % Cover::kAcross == 0 || column + n < tiles_in(Layer::kOutputs))
        visit(sums[m][n], row + m, column + n);
    }
  }

  template <class Layer, class Next>
  __forceinline__ void forward() {
    const float share = Training && Config::kDrops ? member().dropout[Layer::kIndex] : 0;
    const DropoutMask mask(dropout_key_, Layer::kIndex, Layer::kOutputs, share);
    multiply<Layer, Forward<Config, Layer>>(Layer::kInput, [&](Fragment values, int row, int column) {
      Fragment slopes = activate<typename Layer::Activation, false>(values, mask, 0, 0);
      if (share > 0) {
        const int first_row = (block_ * kRowTiles + row) * kTile;
        for_each_value([&](int i) {
          const float kept = mask.factor(first_row + Fragment::row(i), column * kTile + Fragment::column(i));
          values[i] *= kept;
          slopes[i] *= kept;
        });
      }
      put<Layer::kOutputs, Next::kInput>(values, row, column, Next::kInputPanel);
      if constexpr (Training) keep_slopes<Layer>(values, slopes, row, column);
    });
  }

  /// A warp takes all the outputs of the tile of rows whose labels it gathered.
  template <class Layer>
  __forceinline__ void finish() {
    constexpr int kTiles = tiles_in(Layer::kOutputs);
    if (warp_ >= kRowTiles) return Forward<Config, Layer>::skip(ring_);
    const Job& job = member().job;
    Fragment targets[kTiles];
#pragma unroll
    for (int n = 0; Training && n < kTiles; ++n) targets[n] = gather_targets(job, rows_, n, Layer::kOutputs);
    Fragment sums[1][kTiles];
    Forward<Config, Layer>::run(sums, ring_, Layer::kInput, warp_, 0);
    if constexpr (Training) {
      const RowLoss<typename Config::Loss, kTiles> loss(Layer::kOutputs, rows_, per_row_,
                                                        [&](int n) { return sums[0][n]; });
#pragma unroll
      for (int n = 0; n < kTiles; ++n)
        put<Layer::kOutputs, Layer::kDelta>(loss.delta(n, sums[0][n], targets[n], loss_), warp_, n,
                                            Layer::kDeltaPanel);
    } else {
#pragma unroll
      for (int n = 0; n < kTiles; ++n)
        store_outputs(job.outputs, sums[0][n], rows_.first, job.rows(0), n, Layer::kOutputs);
    }
  }

  template <class Layer, class Next>
  __forceinline__ void backward() {
    const float share = Config::kDrops ? member().dropout[Layer::kIndex] : 0;
    const float kept = share > 0 ? 1 / (1 - share) : 1;
    multiply<Layer, Backward<Config, Next>>(Next::kDelta, [&](const Fragment& sums, int row, int column) {
      put<Layer::kOutputs, Layer::kDelta>(times_slopes<Layer>(sums, kept, row, column), row, column,
                                          Layer::kDeltaPanel);
    });
  }

  /// Slopes are read back by the lane that wrote them.
  template <class Layer>
  static char* slope_place(int row, int column) {
    constexpr int kBytes = kSlopeIsOneBit<typename Layer::Activation> ? kLanes : kTileBytes;
    return shared_memory() + Layer::kSlopes + (row * tiles_in(Layer::kOutputs) + column) * kBytes;
  }

  template <class Layer>
  static __forceinline__ void keep_slopes(const Fragment& values, const Fragment& slopes, int row,
                                          int column) {
    if constexpr (kSlopeIsOneBit<typename Layer::Activation>) {
      unsigned bits = 0;
      for_each_value([&](unsigned i) { bits |= values[i] > 0 ? 1U << i : 0; });
      slope_place<Layer>(row, column)[lane()] = static_cast<char>(bits);
    } else {
      store(slopes, slope_place<Layer>(row, column));
    }
  }

  template <class Layer>
  static __forceinline__ Fragment times_slopes(const Fragment& sums, float kept, int row, int column) {
    if constexpr (kSlopeIsOneBit<typename Layer::Activation>) {
      const unsigned bits = static_cast<unsigned char>(slope_place<Layer>(row, column)[lane()]);
      return changed(sums, [&](float sum, unsigned i) { return (bits >> i & 1U) != 0 ? sum * kept : 0; });
    } else {
      return combine<formula::Multiply>(sums, Math::load(slope_place<Layer>(row, column)));
    }
  }

  template <int Columns, int Offset>
  __forceinline__ void put(Fragment values, int row, int column, int panel) const {
    clear_padding(values, column, Columns);
    store(values, shared_memory() + Offset + Publisher<Config>::place(row, column, tiles_in(Columns)));
    if constexpr (Training) publisher_.add_tile(values, row, panel + column);
  }

  static __forceinline__ void store(const Fragment& values, char* tile) {
    Math::store(values, tile, [](auto* place, auto value) { *place = value; });
  }

  Ring<Config>& ring_;
  int warp_;
  int block_;
  Publisher<Config> publisher_;
  TileRows rows_{};
  unsigned dropout_key_ = 0;
  float per_row_ = 0;  ///< One over the batch's real rows.
  float loss_ = 0;
};

}  // namespace sprintnn::cuda::ensemble
