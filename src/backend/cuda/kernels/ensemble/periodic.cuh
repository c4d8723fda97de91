// A member's periodic layer. It reads the rows in global memory, since rounding a number to bf16 would shift
// its waves. Only the embeddings' values come from the gathered inputs.
#pragma once

#include "backend/cuda/kernels/ensemble/publisher.cuh"
#include "backend/cuda/kernels/periodic.cuh"
#include "backend/cuda/kernels/weight_tile.cuh"

namespace sprintnn::cuda::ensemble {

inline PeriodicTile periodic_tile(int tile) {
  return {member().periodic.columns, member().state.weights + member().periodic.layer.weights, tile};
}

/// `embedded(tile)` gives the address of a tile of the embeddings' values, in the same rows.
template <class Config>
__forceinline__ Fragment periodic_inputs(const PeriodicTile& own, const TileRows& rows, auto embedded) {
  const DeviceSamples& samples = member().job.samples;
  const int looked_up = Config::kEmbeds ? plan_of<Config>().embedded_inputs : 0;
  // Records leave out the tiles that embeddings fill wholly.
  const int skipped = looked_up / kTile * kTile;
  const int pitch = samples.pitch(member().periodic.inputs - skipped);
  return own.inputs([&](int i, int input) {
    if (input < looked_up)
      return Config::Math::element(embedded(input / kTile), Fragment::row(i), input % kTile);
    const int row = rows.sources[Fragment::half(i)];
    const int column = input - skipped;
    const Index place = element_at(max(row, 0), pitch, column);
    const float value = samples.bytes != nullptr ? static_cast<float>(__ldg(samples.bytes + place))
                                                 : __ldg(samples.floats + place);
    return row < 0 ? 0 : (value - __ldg(samples.shift + column)) * __ldg(samples.scale + column);
  });
}

/// The tiles of outputs go to the member's blocks in turn, so this counts those of the first blocks alone.
inline bool updates_periodic(int block) { return block < whole_tiles(member().periodic.layer.outputs); }

/// A warp sums a tile's gradient over the published rows, in their order, and applies the optimiser.
template <class Config>
__forceinline__ void update_periodic(int step, int block, int warp, const char* published, int panels) {
  const Job& job = member().job;
  const PeriodicLayer& layer = member().periodic;
  const GatheredInputs inputs = plan_of<Config>().inputs;
  const int input_panel = inputs.panel + (step & 1) * whole_tiles(inputs.columns);
  const int blocks = plan_of<Config>().blocks;
  const int rows = job.rows(step);
#pragma unroll 1
  for (int tile = warp * blocks + block; tile < whole_tiles(layer.layer.outputs);
       tile += kPatchWarps * blocks) {
    const PeriodicTile own = periodic_tile(tile);
    PeriodicSums sums;
    TileRows next = TileRows::locate(job, step, 0, rows);
#pragma unroll 2
    for (int row = 0; row < whole_tiles(rows); ++row) {
      const auto tile_of = [&](int panel) {
        return published + Publisher<Config>::published_place(row, panel, panels);
      };
      const TileRows located = next;
      next = TileRows::locate(job, step, row + 1, rows);
      own.add_gradient(
          periodic_inputs<Config>(own, located, [&](int column) { return tile_of(input_panel + column); }),
          Config::Math::load(tile_of(layer.delta_panel + tile)), sums);
    }
#pragma unroll 1
    for (int input = 0; input < 2; ++input) {
      const WeightTile weights{layer.layer, tile, input};
      TileState state = TileState::load(weights, member().state);
      state.advance<typename Config::Optimizer>(sums.as_tile(input > 0), weights.own(job.values[step]));
      state.store(weights, member().state);
    }
  }
}

}  // namespace sprintnn::cuda::ensemble
