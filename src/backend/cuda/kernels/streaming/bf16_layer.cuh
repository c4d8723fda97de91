// A layer of the streaming kernel in bfloat16: where its matrices lie in shared memory, and its activation.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/streaming/row_stream.cuh"
#include "backend/cuda/kernels/wgmma.cuh"

namespace sprintnn::cuda::streaming {

/// A bfloat16 matrix in shared memory, as the unswizzled 8 × 8 blocks that wgmma and ldmatrix read: each
/// block is 128 contiguous bytes, and the blocks of one column follow each other.
template <int Offset, int RowTiles>
struct SharedMatrix {
  static constexpr int kDown = 128;
  static constexpr int kAcross = 2 * RowTiles * kDown;

  static int offset(int row, int column) { return Offset + 2 * (row * kDown + column * kAcross); }
  static unsigned address(int row, int column) {
    return shared_address(shared_memory()) + offset(row, column);
  }
  /// The lane's line of a tile's four blocks.
  static unsigned line(int row, int column) {
    return address(row, column) + lane() % 16 * 16 + lane() / 16 * kAcross;
  }

  /// Takes a tile as `Bf16::rows_of` packs it.
  static void store(int row, int column, uint4 tile) {
#if SPRINTNN_HOPPER
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(line(row, column)),
                 "r"(tile.x), "r"(tile.y), "r"(tile.z), "r"(tile.w)
                 : "memory");
#else
    auto* const pairs = reinterpret_cast<unsigned*>(shared_memory() + offset(row, column)) + lane();
    pairs[0] = tile.x;
    pairs[kDown / 4] = tile.y;
    pairs[kAcross / 4] = tile.z;
    pairs[(kAcross + kDown) / 4] = tile.w;
#endif
  }

  /// Gives a tile as `Bf16::rows_of` packs it, or as `columns_of` does.
  template <bool Columns>
  static uint4 load(int row, int column) {
    return Bf16::load_lines<Columns>(line(row, column));
  }

  /// Describes to wgmma the factor whose vectors are the matrix's rows, or its columns, from tile `vector`
  /// on, over the 16 terms of tile `term`.
  template <bool ByColumns>
  static unsigned long long factor(int vector, int term) {
    return matrix_descriptor<(ByColumns ? kDown : kAcross) / 16, (ByColumns ? kAcross : kDown) / 16>(
        address(0, 0), (ByColumns ? term * kDown + vector * kAcross : vector * kDown + term * kAcross) / 8);
  }
};

/// A warp's 16 rows of a tensor, in bfloat16.
template <int Tiles>
struct Operands {
  uint4 tiles[Tiles];
};

template <class Config, int L>
struct LayerOnChip : LayerTiles<Config, L> {
  using Spec = LayerTiles<Config, L>;
  using Spec::kIn;
  using Spec::kOut;
  static constexpr int kWarps = Config::kWarpgroups * kWarpgroupWarps;
  using Weights = SharedMatrix<Spec::kWeights, kOut>;
  using Input = SharedMatrix<Spec::kInput, kWarps>;
  using Delta = SharedMatrix<Spec::kDelta, kWarps>;

  static float* biases() { return reinterpret_cast<float*>(shared_memory() + Spec::kBiases); }

  static __forceinline__ void bring(const char* packed_weights, int warp) {
    const uint4* tiles = reinterpret_cast<const uint4*>(packed_weights) + Spec::kFirstTile * kLanes + lane();
    // Weights that pass through a queue leave only their biases to bring.
    constexpr int kEach = Config::kQueued ? 1 : kIn + 1;
    constexpr int kCount = kOut * kEach;
    const auto place = [](int index) { return Config::kQueued ? index * (kIn + 1) + kIn : index; };
    uint4 loaded[ceil_div(kCount, kWarps)];
    unrolled<ceil_div(kCount, kWarps)>(
        [&](int i) { loaded[i] = tiles[place(min(warp + i * kWarps, kCount - 1)) * kLanes]; });
    unrolled<ceil_div(kCount, kWarps)>([&](int i) {
      const int output = place(warp + i * kWarps) / (kIn + 1);
      const int input = place(warp + i * kWarps) % (kIn + 1);
      if (output < kOut && input < kIn) Weights::store(output, input, loaded[i]);
      if (output < kOut && input == kIn && lane() < 4)
        reinterpret_cast<uint4*>(biases())[4 * output + lane()] = loaded[i];
    });
    if constexpr (L + 1 < Config::kLayers) LayerOnChip<Config, L + 1>::bring(packed_weights, warp);
  }
};

/// A hidden layer's activation, and what the backward pass needs of it: a bit for each ReLU, in registers, or
/// the slopes in shared memory.
template <class Layer, bool KeepsSlopes>
class Activations {
 public:
  __forceinline__ Operands<Layer::kOut> forward(Fragment (&sums)[Layer::kOut], const DropoutMask& dropout,
                                                int first_row) {
    Operands<Layer::kOut> outputs;
    unrolled<Layer::kOut>([&](int tile) {
      Fragment& values = sums[tile];
      if constexpr (Layer::kRelu) {
        activate<formula::Identity, (Layer::kDropout > 0)>(values, dropout, first_row, tile);
        const auto pair = [&](int i) { return rectify(values[2 * i], values[2 * i + 1], 4 * tile + i); };
        outputs.tiles[tile] = {pair(0), pair(1), pair(2), pair(3)};
      } else {
        const Fragment slopes =
            activate<typename Layer::Activation, (Layer::kDropout > 0)>(values, dropout, first_row, tile);
        clear_padding(values, tile, Layer::kOutputs);
        outputs.tiles[tile] = Bf16::rows_of(values).pieces[0];
        if constexpr (KeepsSlopes) slope_place(tile) = Bf16::rows_of(slopes).pieces[0];
      }
    });
    return outputs;
  }

  [[nodiscard]] __forceinline__ uint4 backward(const Fragment& sums, int tile) const {
    if constexpr (Layer::kRelu) {
      const uint4 all = Bf16::rows_of(changed(sums, [](float x, int) {
                          return Layer::kDropout > 0 ? x / (1 - Layer::kDropout) : x;
                        })).pieces[0];
      return {all.x & gate(4 * tile), all.y & gate(4 * tile + 1), all.z & gate(4 * tile + 2),
              all.w & gate(4 * tile + 3)};
    } else {
      return Bf16::rows_of(combine<formula::Multiply>(sums, Bf16::widen(slope_place(tile)))).pieces[0];
    }
  }

 private:
  static uint4& slope_place(int tile) {
    return reinterpret_cast<uint4*>(shared_memory() +
                                    Layer::kSlopes)[tile * Layer::kWarps * kLanes + threadIdx.x];
  }

  __forceinline__ unsigned rectify(float low, float high, int index) {
    unsigned pair = 0;
    asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    if constexpr (KeepsSlopes) {
      unsigned positive = 0;
#if SPRINTNN_HOPPER
      asm("set.gt.u32.bf16x2 %0, %1, %2;" : "=r"(positive) : "r"(pair), "r"(0));
#else
      // Older cards compare only float16, whose zero has the same bits.
      asm("set.neu.u32.f16x2 %0, %1, %2;" : "=r"(positive) : "r"(pair), "r"(0));
#endif
      bits_[index / 16] |= positive & (0x10001U << (index % 16));
      // Or the compiler would put this off until the backward pass, and keep every output alive until then.
      asm volatile("" : "+r"(bits_[index / 16]));
    }
    return pair;
  }

  /// All ones in each half whose output was positive: its bit goes to the sign, which the permute spreads.
  [[nodiscard]] __forceinline__ unsigned gate(int index) const {
    unsigned mask = 0;
    asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(mask) : "r"(bits_[index / 16] << (15 - index % 16)));
    return mask;
  }

  unsigned bits_[ceil_div(Layer::kOut, 4)]{};
};

}  // namespace sprintnn::cuda::streaming
