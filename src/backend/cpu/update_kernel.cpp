// Updates a patch of weights. Each tile's gradient is summed over the batch in a fixed order and consumed at
// once, and the new weights are left packed for both passes.
#include "backend/cpu/tile_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/update_kernel.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

struct StateTile {
  float* weights;
  float* first;
  float* second;

  StateTile(const PackedLayer& layer, Index input, Index output)
      : weights(layer.view(State::weights).tile(input, output)),
        first(layer.view(State::first_moments).tile(input, output)),
        second(layer.view(State::second_moments).tile(input, output)) {}
};

template <class Formula>
struct Advance {
  static void run(StateTile tile, const float* gradient, int count, StepValues step) {
    for (int i = 0; i < count; i += kLanes) {
      const Parameter next = Formula::advance(
          {load(tile.weights + i), load(tile.first + i), load(tile.second + i)}, load(gradient + i), step);
      store(next.weight, tile.weights + i);
      store(next.first, tile.first + i);
      store(next.second, tile.second + i);
    }
  }
};

void transpose(const float* HWY_RESTRICT from, float* HWY_RESTRICT to) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < kTileArea; ++i) to[i % kTile * kTile + i / kTile] = from[i];
#else
  const hn::FixedTag<float, 4> four;
  for (Index row = 0; row < kTile; row += 4) {
    for (Index column = 0; column < kTile; column += 4) {
      const auto line = [&](int i) HWY_ATTR { return hn::Load(four, from + (row + i) * kTile + column); };
      const auto low_even = hn::InterleaveLower(four, line(0), line(2));
      const auto low_odd = hn::InterleaveLower(four, line(1), line(3));
      const auto high_even = hn::InterleaveUpper(four, line(0), line(2));
      const auto high_odd = hn::InterleaveUpper(four, line(1), line(3));
      hn::Store(hn::InterleaveLower(four, low_even, low_odd), four, to + column * kTile + row);
      hn::Store(hn::InterleaveUpper(four, low_even, low_odd), four, to + (column + 1) * kTile + row);
      hn::Store(hn::InterleaveLower(four, high_even, high_odd), four, to + (column + 2) * kTile + row);
      hn::Store(hn::InterleaveUpper(four, high_even, high_odd), four, to + (column + 3) * kTile + row);
    }
  }
#endif
}

/// `rows` is a multiple of 4; four chains of additions hide their latency.
void sum_rows(const float* strip, Index rows, float* sums) {
  for (int lane = 0; lane < kTile; lane += kLanes) {
    Real first = 0.0F;
    Real second = 0.0F;
    Real third = 0.0F;
    Real fourth = 0.0F;
    for (Index row = 0; row < rows; row += 4) {
      first = first + load(strip + row * kTile + lane);
      second = second + load(strip + (row + 1) * kTile + lane);
      third = third + load(strip + (row + 2) * kTile + lane);
      fourth = fourth + load(strip + (row + 3) * kTile + lane);
    }
    store((first + second) + (third + fourth), sums + lane);
  }
}

}  // namespace

void run_patch_here(const StepContext& context, const TileTask& patch) {
  const auto& update = std::get<op::Update>(context.graph->kernels[patch.kernel].operation);
  const PackedLayer& layer = context.layers[update.layer];
  const TileView inputs = context.tensors[update.input].view;
  const TileView deltas = context.tensors[update.delta].view;
  const TileView transposed = layer.transposed.view();
  const auto advance = routine_for<Advance>(update.optimizer, Optimizers());
  HWY_ALIGN std::array<float, std::size_t{kMostStrips} * kTileArea> scratch;
  const TileView gradients{scratch.data(), kTileArea};

  for (Index first = patch.rows.first, taken = 0; first < patch.rows.end(); first += taken) {
    taken = strips_to_take(patch.rows.end() - first);
    for (Index input = patch.columns.first; input < std::min(patch.columns.end(), layer.bias_tile());
         ++input) {
      multiply<Left::columns>({.left = {inputs.tile(0, input), 0},
                               .right = {deltas.tile(0, first), deltas.strip_stride},
                               .terms = context.rows,
                               .start = nullptr,
                               .result = gradients},
                              static_cast<int>(taken));
      for (Index output = first; output < first + taken; ++output) {
        const StateTile tile(layer, input, output);
        advance(tile, gradients.tile(0, output - first), kTileArea, context.step);
        if (transposed.data != nullptr) transpose(tile.weights, transposed.tile(output, input));
      }
    }
    for (Index output = first; output < first + taken && patch.columns.end() > layer.bias_tile(); ++output) {
      sum_rows(deltas.tile(0, output), round_up(context.rows, 4), gradients.data);
      advance({layer, layer.bias_tile(), output}, gradients.data, kTile, context.step.without_decay());
    }
  }
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(run_patch_here);

void run_patch(const StepContext& context, const TileTask& patch) {
  HWY_DYNAMIC_DISPATCH(run_patch_here)(context, patch);
}

}  // namespace sprintnn::cpu
#endif
