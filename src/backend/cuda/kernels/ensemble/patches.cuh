// A block sums its patches' gradients over the batch, always in the same order, applies the optimiser and
// publishes the new weights. The first quarters of their state stay in shared memory for the whole
// launch. The rest lies in global memory in the same form, and comes through the ring. The block's
// share of the embeddings' and the periodic layer's updates goes first, while the patches' panels arrive.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/embedding/table_update.cuh"
#include "backend/cuda/kernels/ensemble/periodic.cuh"
#include "backend/cuda/kernels/ensemble/product.cuh"
#include "backend/cuda/kernels/ensemble/square.cuh"

namespace sprintnn::cuda::ensemble {

template <class Config>
class Patches {
 public:
  /// Copies the block's patches to shared memory. A barrier of all its threads must follow.
  __forceinline__ Patches(const Arguments& arguments, MemberRing<Config>& ring, int warp, int block,
                          const char* published)
      : arguments_(arguments),
        ring_(ring),
        warp_(warp),
        block_(block),
        updates_(member().updates[block]),
        patches_(reinterpret_cast<const Patch*>(shared_memory() + plan_of<Config>().patch_offset)),
        kept_quarters_(plan_of<Config>().kept_quarters),
        kept_(shared_memory() + plan_of<Config>().state_offset),
        published_(published) {
    copy_to_shared(plan_of<Config>().patch_offset, member().patches + updates_.first_patch, updates_.patches);
    if (threadIdx.x < kTileArea / 2)
      reinterpret_cast<unsigned*>(shared_memory() + kOnesOffset)[threadIdx.x] = kTwoOnes;
  }

  /// For the fetching warp: each patch's panels of deltas and of inputs, and then its spilled state.
  __forceinline__ void fetch(int step) const {
    const auto await_rows = [&] {
      await_counter(&member().counters->rows, (step + 1) * arguments_.row_blocks);
    };
    if (reads_global_memory()) {
      await_rows();
      ring_.pass();
    }
#pragma unroll 1
    for (int index = 0; index < updates_.patches; ++index) {
      const Patch patch = at(index);
      const bool deltas = lane() == 0;
      const int panel = deltas ? patch.delta_panel + patch.first_output
                               : patch.input_panel + step % 2 * patch.odd_shift + patch.first_input;
      typename MemberRing<Config>::Copy copy{published_ + panel * kChunkBytes,
                                             deltas ? 0 : patch.outputs * kChunkBytes,
                                             (deltas ? patch.outputs : patch.inputs) * kChunkBytes};
      if (!kOnTensorCores && outgrows_cache()) prefetch_state(patch);
      if (index == 0 && !reads_global_memory()) await_rows();
#pragma unroll 1
      for (int chunk = 0; chunk < arguments_.chunks; ++chunk) {
        ring_.fetch_slot(copy, 2, outgrows_cache());
        copy.source += arguments_.panels * kChunkBytes;
      }
#pragma unroll 1
      for (int quarter = max(patch.first_quarter, kept_quarters_);
           quarter < patch.first_quarter + patch.quarters; ++quarter)
        ring_.fetch_slot({spilled(quarter), 0, patch.warps * kTileStateBytes}, 1, outgrows_cache());
    }
  }

  __forceinline__ void update(int step) const {
    if (reads_global_memory()) ring_.skip(1);
    if (has_windows()) update_tables(step);
    if (has_waves()) update_periodic<Config>(step, block_, warp_, published_, arguments_.panels);
    const StepValues values = member().job.values[step];
    for_each_square([&]<int Side>(const Square<Side>& square) {
      const Bias<Config> bias(square);
      const formula::Parameter old_bias = bias.load();
      Fragment gradients[Side][Side]{};
      const float bias_gradient = sum_gradients(square, gradients);
      bias.store(
          Config::Optimizer::advance(old_bias, bias_gradient, values.under(square.patch.layer.bias_rule)));
      for_each_quarter(square, [&](int quarter, int m, int n) {
        const bool on_chip =
            (Config::kFixed && plan_of<Config>().spilled_quarters == 0) || quarter < kept_quarters_;
        const char* const slot = on_chip ? kept(quarter) : ring_.acquire();
        TileState state = square.has(m, n) ? TileState::load(slot + warp_ * kTileStateBytes) : TileState{};
        if (!on_chip) ring_.release();
        if (!square.has(m, n)) return;
        state.advance<typename Config::Optimizer>(pick(gradients, m, n),
                                                  values.under(square.patch.layer.weight_rule));
        publish(square.patch, square.tile(m, n), state.weights);
        // Two branches, so that each store knows its kind of memory.
        if (on_chip) state.store(kept(quarter) + warp_ * kTileStateBytes);
        if (!on_chip) spill(state, spilled(quarter) + warp_ * kTileStateBytes);
      });
    });
  }

  /// Loads the block's weights and moments from the flat state at the start of a launch, and packs the
  /// weights.
  __forceinline__ void bring_state() const {
    for_own_tiles([&](const Patch& patch, const WeightTile& tile, char* place) {
      const TileState state = TileState::load(tile, member().state);
      state.store(place);
      publish(patch, tile, state.weights);
    });
    for_each_square([](const auto& square) {
      const Bias<Config> bias(square);
      bias.store(bias.load());
    });
  }

  __forceinline__ void return_state() const {
    for_own_tiles([&](const Patch&, const WeightTile& tile, char* place) {
      TileState::load(place).store(tile, member().state);
    });
  }

 private:
  using Math = typename Config::Math;
  static constexpr int kTileBytes = Math::Operand::kBytes;
  static constexpr int kChunk = kChunkBytes / kTileBytes;
  static constexpr bool kOnTensorCores = kTileBytes < Fragment::kBytes;

  [[nodiscard]] const Patch& at(int index) const { return patches_[index]; }
  [[nodiscard]] char* kept(int quarter) const { return kept_ + quarter * kQuarterBytes; }
  [[nodiscard]] bool outgrows_cache() const { return SPRINTNN_HOPPER && arguments_.outgrows_cache; }
  [[nodiscard]] bool has_windows() const { return Config::kEmbeds && updates_.windows > 0; }
  [[nodiscard]] bool has_waves() const { return Config::kPeriodic && updates_periodic(block_); }
  /// Then an empty slot of the ring tells the computing warps that all rows are done.
  [[nodiscard]] bool reads_global_memory() const { return has_windows() || has_waves(); }

  /// The rows' tensors are dead by now, and lend their room.
  __forceinline__ void update_tables(int step) const {
    const Job& job = member().job;
    const int each = ceil_div(job.batch, kUseWindow);
#pragma unroll 1
    for (int window = updates_.first_window; window < updates_.first_window + updates_.windows; ++window) {
      const TableUpdate<typename Config::Optimizer> update(job, step, window / each, member().input_deltas,
                                                           plan_of<Config>().input_delta_tiles,
                                                           shared_memory() + plan_of<Config>().tensor_offset);
      update.run(window % each * kUseWindow, window % each * kUseWindow + 1);
    }
  }

  [[nodiscard]] char* spilled(int quarter) const {
    const Index index = Index{blockIdx.x} * arguments_.spilled_quarters + quarter - kept_quarters_;
    return arguments_.spilled + index * kQuarterBytes;
  }

  /// Brings the patch's spilled state into L2 while its gradients are summed. That gains no time in bf16.
  __forceinline__ void prefetch_state(const Patch& patch) const {
    if (lane() != 0) return;
#pragma unroll 1
    for (int quarter = max(patch.first_quarter, kept_quarters_);
         quarter < patch.first_quarter + patch.quarters; ++quarter)
      prefetch_evicting_first(spilled(quarter), patch.warps * kTileStateBytes);
  }

  /// What cannot stay in L2 until the next step should not push out the packed weights, which can.
  __forceinline__ void spill(const TileState& state, char* place) const {
    if (outgrows_cache()) {
      state.store(place, [](uint4* to, uint4 piece) { store_evicting_first(to, piece); });
    } else {
      state.store(place);
    }
  }

  __forceinline__ void for_each_square(auto visit) const {
#pragma unroll 1
    for (int index = 0; index < updates_.patches; ++index) {
      if (at(index).side == 1) {
        visit(Square<1>(at(index), warp_));
      } else {
        visit(Square<2>(at(index), warp_));
      }
    }
  }

  /// Returns `tiles[m][n]` by selection, since indexing at run time would move the tiles from registers to
  /// memory.
  template <int Side>
  static __forceinline__ Fragment pick(const Fragment (&tiles)[Side][Side], int m, int n) {
    Fragment result = tiles[0][0];
#pragma unroll
    for (int i = 1; i < Side * Side; ++i)
      result = changed(result, [&](float value, int j) {
        return i == m * Side + n ? tiles[i / Side][i % Side][j] : value;
      });
    return result;
  }

  /// Calls `visit(quarter, m, n)` on the tiles of the square that any warp has.
  template <int Side>
  static __forceinline__ void for_each_quarter(const Square<Side>& square, auto visit) {
    int quarter = square.patch.first_quarter;
    if constexpr (kOnTensorCores) {
#pragma unroll
      for (int i = 0; i < Side * Side; ++i) {
        if (i / Side < square.patch.outputs && i % Side < square.patch.inputs)
          visit(quarter++, i / Side, i % Side);
      }
    } else {
      // Rolled, since the longer products of float32 leave no room in the instruction cache.
      const int end = quarter + square.patch.quarters;
      const int columns = min(square.patch.inputs, Side);
#pragma unroll 1
      for (int m = 0, n = 0; quarter < end; ++quarter) {
        visit(quarter, m, n);
        if (++n == columns) {
          n = 0;
          ++m;
        }
      }
    }
  }

  __forceinline__ void for_own_tiles(auto visit) const {
    for_each_square([&]<int Side>(const Square<Side>& square) {
      const int columns = min(square.patch.inputs, Side);
#pragma unroll 1
      for (int i = 0; i < square.patch.quarters; ++i) {
        const int quarter = square.patch.first_quarter + i;
        if (!square.has(i / columns, i % columns)) continue;
        visit(square.patch, square.tile(i / columns, i % columns),
              (quarter < kept_quarters_ ? kept(quarter) : spilled(quarter)) + warp_ * kTileStateBytes);
      }
    });
  }

  /// Returns the gradient of the lane's bias, if the warp owns biases.
  template <int Side>
  __forceinline__ float sum_gradients(const Square<Side>& square, Fragment (&sums)[Side][Side]) const {
    constexpr int kUnroll = kOnTensorCores ? kChunk : 1;
    const int outputs = square.patch.outputs;
    const bool works = square.has(0, 0);
    const bool biases = works && square.owns_biases();
    int places[2][Side];
#pragma unroll
    for (int i = 0; i < Side; ++i) {
      places[0][i] = min(square.down + i, outputs - 1) * kChunkBytes;
      places[1][i] = (outputs + min(square.across + i, square.patch.inputs - 1)) * kChunkBytes;
    }
    Fragment delta_sums[Side][1]{};
#pragma unroll 1
    for (int chunk = 0; chunk < arguments_.chunks; ++chunk) {
      const char* const slot = ring_.acquire();
      const char* panels[2][Side];
#pragma unroll
      for (int i = 0; i < 2 * Side; ++i) panels[i / Side][i % Side] = slot + places[i / Side][i % Side];
      const auto for_each_tile = [&](auto visit) {
#pragma unroll kUnroll
        for (int i = 0; i < kChunk; ++i) visit(i * kTileBytes);
      };
      if (works) for_each_tile([&](int offset) { add_tile(sums, panels, offset); });
      if (biases) for_each_tile([&](int offset) { add_rows(delta_sums, panels[0], offset); });
      ring_.release();
    }
    if (!biases) return 0;
    float own = 0;
#pragma unroll
    for (int m = 0; m < Side; ++m) {
      const Fragment totals = kOnTensorCores ? delta_sums[m][0] : column_sums(delta_sums[m][0]);
      if (m == Bias<Config>::tile()) own = Bias<Config>::value() == 0 ? totals[0] : totals[2];
    }
    return own;
  }

  /// In float32 a short loop meets fewer conflicts between the banks of registers.
  template <int Side>
  static __forceinline__ void add_tile(Fragment (&sums)[Side][Side], const char* const (&panels)[2][Side],
                                       int offset) {
    if constexpr (kOnTensorCores) {
      Math::template multiply_add<true>(sums, panels[0], panels[1], offset);
    } else {
      constexpr int kAtOnce = Side == 1 ? kTile : 4;
#pragma unroll 1
      for (int first = 0; first < kTile; first += kAtOnce) {
#pragma unroll
        for (int row = 0; row < kAtOnce; row += 2)
          Math::add_two_rows(sums, panels[0], panels[1], offset, row, first);
      }
    }
  }

  /// The tensor cores add up a tile's rows in a product with ones. Otherwise that is left to the end.
  template <int Side>
  static __forceinline__ void add_rows(Fragment (&sums)[Side][1], const char* const (&panels)[Side],
                                       int offset) {
    if constexpr (kOnTensorCores) {
      const char* const ones[]{shared_memory() + kOnesOffset - offset};
      Math::template multiply_add<true>(sums, panels, ones, offset);
    } else {
#pragma unroll
      for (int m = 0; m < Side; ++m)
        sums[m][0] = combine<formula::Add>(sums[m][0], Math::load(panels[m] + offset));
    }
  }

  static __forceinline__ void publish(const Patch& patch, const WeightTile& tile, const Fragment& weights) {
    char* const packed = member().packed_weights;
    __builtin_assume(__isGlobal(packed));
    const LayerLayout layer = tile.layer;
    const Index forward = layer.forward_tiles + (tile.input * tiles_in(layer.outputs) + tile.output);
    Math::rows_of(weights).store(packed + forward * kTileBytes);
    if (tile.input >= patch.backward_columns) return;
    const Index backward = layer.backward_tiles + (tile.output * patch.backward_columns + tile.input);
    Math::columns_of(weights).store(packed + backward * kTileBytes);
  }

  const Arguments& arguments_;
  MemberRing<Config>& ring_;
  int warp_;
  int block_;
  BlockUpdates updates_;
  const Patch* patches_;
  int kept_quarters_;
  char* kept_;
  const char* published_;
};

}  // namespace sprintnn::cuda::ensemble
