// What the computing warps do for each instruction, on `Config::kRowTiles` tiles of rows in shared memory.
#pragma once

#include "backend/cuda/kernels/ensemble/periodic.cuh"
#include "backend/cuda/kernels/ensemble/product.cuh"

namespace sprintnn::cuda::ensemble {

template <int Number, class Type>
struct Choice {};

/// The types that a kernel is compiled for, of which an instruction names one by its number.
template <class... Listed>
struct Choices;

template <int Number, class Type, class... Others>
struct Choices<Choice<Number, Type>, Others...> {
  static __forceinline__ void visit(int number, auto call) {
    if constexpr (sizeof...(Others) > 0) {
      if (number != Number) return Choices<Others...>::visit(number, call);
    }
    call.template operator()<Type>();
  }
};

/// The rows that a block has in hand.
struct BlockRows {
  int warp;
  int first_tile;   ///< In the batch.
  TileRows tile{};  ///< Tile `warp % Config::kRowTiles` of the block's.
  unsigned dropout_key = 0;
};

/// `Own` is as for `Product`. `Listed` has the `Choices` that the instruction may name.
template <class Config, bool Training, class Own = Instruction, class Listed = Config>
class Routines {
 public:
  /// The warps that share a tile of rows, outside a product.
  static constexpr int kSharers = kPatchWarps / Config::kRowTiles;

  __forceinline__ Routines(const Own& instruction, const BlockRows& rows, const Publisher<Config>& publisher)
      : own_(instruction), rows_(rows), publisher_(publisher), tiles_(whole_tiles(instruction.columns)) {}

  __forceinline__ void multiply(MemberRing<Config>& ring) const
    requires(Own::kFixed)
  {
    const Product<Config, Own> product(own_);
    const DropoutMask mask = dropout();
    Listed::Covers::visit(own_.cover, [&]<class Cover>() __attribute__((always_inline)) {
      const int row = Cover::row(rows_.warp, 0);
      const int column = Cover::column(rows_.warp, 0);
      __builtin_assume(unsigned(rows_.warp) < kPatchWarps);
      if (row >= Config::kRowTiles || column >= tiles_) return product.skip(ring);
      Fragment sums[Cover::kDown][Cover::kAcross];
      product.run(sums, ring, row, column);
#pragma unroll
      for (int n = 0; n < Cover::kAcross; ++n) {
        if (tiles_ % Cover::kAcross != 0 && column + n >= tiles_) break;
#pragma unroll
        for (int m = 0; m < Cover::kDown; ++m) finish(sums[m][n], mask, row + m, column + n);
      }
    });
  }

  /// Every branch to code that has not run yet misses the instruction cache. So where the instruction is
  /// data, all tiles and layers share one copy of the code that finishes a tile.
  __forceinline__ void multiply(MemberRing<Config>& ring) const
    requires(!Own::kFixed)
  {
    constexpr int kMost = Listed::kMostTiles;
    const Product<Config, Own> product(own_);
    const DropoutMask mask = dropout();
    Fragment sums[kMost]{};
    WarpTiles own{};
    Listed::Covers::visit(own_.cover, [&]<class Cover>() __attribute__((always_inline)) {
      own = sum_with<Cover>(product, ring, sums);
    });
    if (own.is_idle) return product.skip(ring);
#pragma unroll 1
    for (int i = 0; i < own.count; ++i) {
      finish(sums[0], mask, own.first_row + (i & (own.down - 1)), own.first_column + (i >> (own.down / 2)));
#pragma unroll
      for (int next = 1; next < kMost; ++next) sums[next - 1] = sums[next];
    }
  }

  /// Any routine but a product or the loss.
  __forceinline__ void transform() const {
    if (Config::kPeriodic && own_.routine >= Routine::periodic) return run_periodic();
    const auto first = reader(own_.first, whole_tiles(own_.first_columns));
    const auto second = reader(own_.second, tiles_);
    if (own_.routine < Routine::normalize) {
      const DropoutMask mask = dropout();
      put_each([&](int column) {
        const Fragment others = own_.second >= 0 ? second(column) : Fragment{};
        if (own_.routine == Routine::copy_columns) return copied(others, column);
        if (own_.routine == Routine::activate) return activated(first(column), mask, row(), column);
        return own_.routine == Routine::add ? combine<formula::Add>(first(column), others)
                                            : combine<formula::Multiply>(first(column), others);
      });
    } else if (const Normalization rows(own_.columns, first); own_.routine == Routine::normalize) {
      put_each([&](int column) { return rows.forward(first(column)); });
    } else if constexpr (Training) {
      put_each(rows.backward(first, second));
    }
  }

  /// One warp takes all the outputs of a tile of rows. Returns the lane's share of their loss.
  __forceinline__ float take_loss(const Fragment& first_targets, float per_row) const {
    float sum = 0;
    if (rows_.warp >= Config::kRowTiles) return sum;
    const auto outputs = [&](int column) { return Fragment::load(output_place(own_.first, row(), column)); };
    Listed::Losses::visit(own_.function, [&]<class Loss>() {
      const RowLoss<Loss, 1> loss(own_.columns, rows_.tile, per_row, outputs);
      Fragment targets = first_targets;
#pragma unroll 1
      for (int column = 0; column < tiles_; ++column) {
        if (column > 0) targets = gather_targets(member().job, rows_.tile, column, own_.columns);
        put(loss.delta(column, outputs(column), targets, sum), row(), column);
      }
    });
    return sum;
  }

  __forceinline__ void store_predictions() const {
    const Job& job = member().job;
    for_own_tiles([&](int column) {
      store_outputs(job.outputs, Fragment::load(output_place(own_.first, row(), column)), rows_.tile.first,
                    job.rows(0), column, own_.columns);
    });
  }

  /// Hands over a tile of the result.
  __forceinline__ void put(Fragment values, int row, int column) const {
    if (Own::kFixed || column == own_.columns >> 4) clear_padding(values, column, own_.columns);
    if (own_.destination == Destination::stored) {
      store(values, place(own_.result, row, column, tiles_));
      if (Training && own_.panel >= 0) publisher_.add_tile(values, row, own_.panel + column);
    } else if (!Training || !Config::kEmbeds || own_.destination == Destination::outputs) {
      values.packed().store(output_place(own_.result, row, column));
    } else {
      const int tile = (rows_.first_tile + row) * tiles_ + column;
      values.packed().store(member().input_deltas + tile * Fragment::kBytes);
    }
  }

 private:
  using Math = typename Config::Math;
  static_assert(kTile == 1 << 4);

  static char* place(int tensor, int row, int column, int tiles) {
    return shared_memory() + tensor + Publisher<Config>::place(row, column, tiles);
  }
  static char* output_place(int tensor, int row, int column) {
    return shared_memory() + tensor + (column * Config::kRowTiles + row) * Fragment::kBytes;
  }
  /// Each lane has a byte of bits.
  [[nodiscard]] unsigned char& slope_bits(int row, int column) const {
    return reinterpret_cast<unsigned char*>(
        shared_memory() + own_.slopes)[(column * Config::kRowTiles + row) * kLanes + lane()];
  }
  static __forceinline__ void store(const Fragment& values, char* tile) {
    Math::store(values, tile, [](auto* to, auto value) { *to = value; });
  }

  [[nodiscard]] int row() const { return static_cast<int>(unsigned(rows_.warp) % Config::kRowTiles); }

  [[nodiscard]] __forceinline__ auto reader(int tensor, int tiles) const {
    return [=, row = row()](int column) { return Math::load(place(tensor, row, column, tiles)); };
  }

  __forceinline__ void for_own_tiles(auto visit) const {
#pragma unroll 1
    for (int column = rows_.warp / Config::kRowTiles; column < tiles_; column += kSharers) visit(column);
  }

  __forceinline__ void put_each(auto compute) const {
    for_own_tiles([&](int column) { put(compute(column), row(), column); });
  }

  /// Only embeddings take a gradient, and their outputs are linear, so the backward routine needs no inputs.
  __forceinline__ void run_periodic() const {
    const int first_tiles = whole_tiles(own_.first_columns);
    const auto first = [&](int column) { return place(own_.first, row(), column, first_tiles); };
    put_each([&](int column) {
      const PeriodicTile own = periodic_tile(column);
      if (Training && Config::kEmbeds && own_.routine == Routine::periodic_backward)
        return own.backward({}, Math::load(first(column)));
      return own.forward(periodic_inputs<Config>(own, rows_.tile, first));
    });
  }

  [[nodiscard]] __forceinline__ Fragment copied(const Fragment& others, int column) const {
    return changed(others, [&](float other, int i) {
      const int within = column * kTile + Fragment::column(i) - own_.to;
      if (within < 0 || within >= own_.count) return other;
      const unsigned source = own_.from + within;
      return Math::element(place(own_.first, row(), source / kTile, whole_tiles(own_.first_columns)),
                           Fragment::row(i), source % kTile);
    });
  }

  [[nodiscard]] __forceinline__ DropoutMask dropout() const {
    return {rows_.dropout_key, own_.stream, own_.columns, own_.dropout};
  }

  /// A warp's tiles of a product, column after column. `down` is 1, 2 or 4.
  struct WarpTiles {
    int first_row;
    int first_column;
    int down;
    int count;
    bool is_idle;
  };

  template <class Cover>
  __forceinline__ WarpTiles sum_with(const Product<Config, Own>& product, MemberRing<Config>& ring,
                                     Fragment* in_turn) const {
    const int row = Cover::row(rows_.warp, 0);
    const int column = Cover::column(rows_.warp, 0);
    const int across = min(Cover::kAcross, tiles_ - column);
    const WarpTiles own{row, column, Cover::kDown, Cover::kDown * across,
                        row >= Config::kRowTiles || column >= tiles_};
    if (own.is_idle) return own;
    Fragment sums[Cover::kDown][Cover::kAcross];
    product.run(sums, ring, own.first_row, own.first_column);
#pragma unroll
    for (int i = 0; i < Cover::kDown * Cover::kAcross; ++i)
      in_turn[i] = sums[i % Cover::kDown][i / Cover::kDown];
    return own;
  }

  __forceinline__ void finish(const Fragment& sums, const DropoutMask& mask, int row, int column) const {
    const bool backward = Training && own_.routine == Routine::dense_backward;
    put(backward ? times_slopes(sums, row, column) : activated(sums, mask, row, column), row, column);
  }

  /// Also keeps the slopes.
  [[nodiscard]] __forceinline__ Fragment activated(Fragment values, const DropoutMask& mask, int row,
                                                   int column) const {
    Fragment slopes;
    Listed::Activations::visit(own_.function, [&]<class Activation>() {
      for_each_value([&](int i) {
        formula::Sloped result{};
        if constexpr (requires { Activation::at(0.0F); }) {
          result = Activation::at(values[i]);
        } else {
          result = Activation::at(values[i], own_.first_argument, own_.second_argument);
        }
        values[i] = result.value;
        slopes[i] = result.slope;
      });
    });
    if (Training && own_.dropout > 0) {
      const int first_row = (rows_.first_tile + row) * kTile;
      for_each_value([&](int i) {
        const float kept = mask.factor(first_row + Fragment::row(i), column * kTile + Fragment::column(i));
        values[i] *= kept;
        slopes[i] *= kept;
      });
    }
    if (!Training || own_.slopes < 0) return values;
    if (own_.slopes_are_bits != 0) {
      unsigned bits = 0;
      for_each_value([&](unsigned i) { bits |= values[i] > 0 ? 1U << i : 0; });
      slope_bits(row, column) = static_cast<unsigned char>(bits);
    } else {
      store(slopes, place(own_.slopes, row, column, tiles_));
    }
    return values;
  }

  [[nodiscard]] __forceinline__ Fragment times_slopes(const Fragment& sums, int row, int column) const {
    if (own_.slopes < 0) return sums;
    if (own_.slopes_are_bits == 0)
      return combine<formula::Multiply>(sums, Math::load(place(own_.slopes, row, column, tiles_)));
    const unsigned bits = slope_bits(row, column);
    return changed(sums, [&](float sum, unsigned i) { return (bits >> i & 1U) != 0 ? sum * own_.gate : 0; });
  }

  const Own& own_;
  const BlockRows& rows_;
  const Publisher<Config>& publisher_;
  int tiles_;  ///< Of the result's columns.
};

}  // namespace sprintnn::cuda::ensemble
