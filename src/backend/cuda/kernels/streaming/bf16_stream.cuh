// Streaming in bfloat16: a warp's 16 rows go from layer to layer in registers.
//
// Where the whole gradient does not fit in registers, the layers are divided among several passes over the
// rows. Recomputing the activations for each pass costs less than storing them would.
#pragma once

#if SPRINTNN_HOPPER
#include "backend/cuda/kernels/streaming/wgmma_pass.cuh"
#else
#include "backend/cuda/kernels/streaming/mma_pass.cuh"
#endif

namespace sprintnn::cuda::streaming {

template <class Config>
class Bf16Block : public RowStream<Config> {
 public:
  using RowStream<Config>::RowStream;

  __forceinline__ void run() {
    this->begin();
    Layer<0>::bring(this->arguments_.packed_weights, this->warp_);
    PassProducts<Config, -1>::prepare_block();
    if constexpr (Bf16Block::kTraining) {
      sum_gradients<0>();
      this->report_loss();
    } else {
      PassProducts<Config, -1> products(this->arguments_, this->warp_);
      this->for_each_turn([&](const auto& inputs) { propagate<0>(products, rounded(inputs)); });
      products.end_pass();
    }
  }

 private:
  template <int L>
  using Layer = LayerOnChip<Config, L>;

  template <int Tiles>
  static __forceinline__ Operands<Tiles> rounded(const Fragment (&values)[Tiles]) {
    Operands<Tiles> operands;
    unrolled<Tiles>([&](int tile) { operands.tiles[tile] = Bf16::rows_of(values[tile]).pieces[0]; });
    return operands;
  }

  template <int Tiles>
  static __forceinline__ Operands<Tiles> rounded(const PairTiles<Tiles>& pairs) {
    Operands<Tiles> operands;
    unrolled<Tiles>([&](int tile) { operands.tiles[tile] = pairs.tiles[tile]; });
    return operands;
  }

  template <int Pass>
  __forceinline__ void sum_gradients() {
    PassProducts<Config, Pass> products(this->arguments_, this->warp_);
    this->for_each_turn([&](const auto& inputs) {
      const auto operands = rounded(inputs);
      products.begin_turn();
      const auto delta = propagate<0>(products, operands);
      return_to_inputs<(Pass == 0 ? Bf16Block::kReturnedTiles : 0)>(products, delta);
      products.end_turn();
    });
    if constexpr (Pass == 0 && Config::kInPairs) pair_deltas_.bound(this->arguments_.pairs);
    products.end_pass();
    if constexpr (Pass + 1 < Config::kPasses) sum_gradients<Pass + 1>();
  }

  template <int Tiles>
  __forceinline__ void return_to_inputs(auto& products, const auto& delta) {
    if constexpr (Tiles > 0) {
      Fragment sums[Tiles]{};
      products.template multiply<0, true>(delta, sums);
      unrolled<Tiles>([&](int tile) {
        if constexpr (Config::kInPairs) {
          pair_deltas_.store(this->arguments_.pairs, sums[tile], this->rows_.first, this->end(), tile);
        } else {
          this->store_input_delta(sums[tile], this->rows_.first, tile);
        }
      });
    }
  }

  /// Takes the rows from layer L to the loss, and back as far as `Pass` needs. Returns this layer's delta.
  template <int L, int Pass>
  __forceinline__ Operands<Layer<L>::kOut> propagate(PassProducts<Config, Pass>& products,
                                                     const Operands<Layer<L>::kIn>& input) {
    using Own = Layer<L>;
    constexpr bool kComesBack = Pass >= 0 && Own::kPass >= Pass;
    if constexpr (Own::kPass == Pass)
      unrolled<Own::kIn>([&](int tile) { Own::Input::store(this->warp_, tile, input.tiles[tile]); });
    Fragment sums[Own::kOut];
    unrolled<Own::kOut>([&](int tile) { sums[tile] = spread_row(Own::biases(), tile); });
    Operands<Own::kOut> delta{};

    if constexpr (L + 1 == Config::kLayers) {
      this->finish_rows(sums, Pass == 0, [&] { products.template multiply<L, false>(input, sums); });
      delta = rounded(sums);
    } else {
      products.template multiply<L, false>(input, sums);
      Activations<Own, kComesBack> activations;
      const auto above = propagate<L + 1>(
          products, activations.forward(sums, {this->dropout_key_, L, Own::kOutputs, Own::kDropout},
                                        this->rows_.first));
      if constexpr (kComesBack) {
        unrolled<Own::kOut>([&](int tile) { sums[tile] = {}; });
        products.template multiply<L + 1, true>(above, sums);
        unrolled<Own::kOut>([&](int tile) { delta.tiles[tile] = activations.backward(sums[tile], tile); });
      }
    }
    if constexpr (Own::kPass == Pass) products.template add_gradient<L>(delta);
    return delta;
  }

  PairDeltas<LayerTiles<Config, 0>::kIn> pair_deltas_;
};

}  // namespace sprintnn::cuda::streaming
