// The operations on maps as routines of the tiled path, with the maps in global memory.
#pragma once

#include "backend/cuda/kernels/conv/filters.cuh"
#include "backend/cuda/kernels/conv/layout.cuh"
#include "backend/cuda/kernels/tiled/elementwise.cuh"
#include "backend/cuda/kernels/tiled/products.cuh"

namespace sprintnn::cuda::conv {

/// The routines on maps load their own operands, so the ring only tells them when to start.
struct WithoutRing {
  static void fetch(const auto& worker) { worker.ring.pass(); }

  /// A tile of rows takes as many bytes as its operand tiles would, without their padding.
  template <class Config>
  static Line* lines(const tiled::Worker<Config>& worker, const tiled::StoredTensor& tensor, int row) {
    return reinterpret_cast<Line*>(worker.operand(tensor, 0, 0)) +
           Index{row} * Values<typename Config::Math>::kPacksInTile * tensor.width;
  }

  static Line* staging() { return reinterpret_cast<Line*>(shared_memory() + sizeof(tiled::SharedHeader)); }

  template <class Config>
  static auto crew_of(const tiled::Worker<Config>& worker) {
    constexpr unsigned kPacks = Values<typename Config::Math>::kPacksInTile;
    const auto& task = worker.task;
    const auto number = [](int value) { return static_cast<unsigned>(value); };
    return Crew<typename Config::Math, tiled::kComputeWarps>{
        worker.job(),
        worker.step,
        number(worker.warp),
        task.row * kPacks,
        task.rows * kPacks,
        {number(task.column), number(task.column + task.columns),
         number(tiles_in(worker.kernel.result.width))},
        number(worker.arguments.first_row_tile * kTile)};
  }
};

/// A task's columns select its share of the work, whose result lies wherever the layout has it.
template <class Operation>
struct MapTask : WithoutRing {
  static __forceinline__ void run(const auto& worker) {
    worker.ring.release();
    const tiled::KernelArguments& kernel = worker.kernel;
    const int row = worker.task.row;
    const Index tile =
        requires { Operation::kTransposed; } ? kernel.layer.backward_tiles : kernel.layer.forward_tiles;
    Operation::run(crew_of(worker), {.first = lines(worker, kernel.first, row),
                                     .second = lines(worker, kernel.second, row),
                                     .result = lines(worker, kernel.result, row),
                                     .slope = lines(worker, kernel.slope, row),
                                     .weights = worker.arguments.packed_weights + tile * worker.kTileBytes,
                                     .rows = kernel.first.fragments != nullptr ? kernel.first : kernel.result,
                                     .gate = kernel.dropout_or_gate,
                                     .staging = staging()});
  }
};

/// The kernel's depth is the batch's rows at every position.
template <class Gradient>
struct GradientTask : WithoutRing {
  template <class Config>
  static __forceinline__ void run(const tiled::Worker<Config>& worker) {
    constexpr unsigned kPacks = Values<typename Config::Math>::kPacksInTile;
    worker.ring.release();
    const tiled::KernelArguments& kernel = worker.kernel;
    const tiled::Task& task = worker.task;
    const Patch patch{task.row,
                      task.rows,
                      task.column,
                      task.columns,
                      task.depth * kPacks,
                      (task.depth + task.depths) * kPacks,
                      tiled::part_place(kernel.result, {kernel.layer, 0, 0}, task.part),
                      false,
                      reinterpret_cast<char*>(tiled::header().partial_sums)};
    Gradient::run(crew_of(worker), {.first = lines(worker, kernel.first, 0),
                                    .second = lines(worker, kernel.second, 0),
                                    .patch = patch,
                                    .staging = staging()});
  }
};

/// A task whose operands are staged in the ring's memory. It holds every slot until it has finished, so that
/// the fetching warp copies nothing there for the next task.
template <class Task>
struct Staged {
  template <class Config>
  static void fetch(const tiled::Worker<Config>& worker) {
    static_assert(Config::kSlots * Config::kSlotBytes >= kStagingLines * kLineBytes);
    Task::fetch(worker);
#pragma unroll 1
    for (int slot = 0; slot < Config::kSlots; ++slot) worker.ring.pass();
  }

  template <class Config>
  static __forceinline__ void run(const tiled::Worker<Config>& worker) {
    Task::run(worker);
    worker.ring.skip(Config::kSlots);
  }
};

/// As `tiled::Apply`, with a thread for each weight.
template <class Optimizer, class Layer, int Parts>
struct ApplyToFilters : WithoutRing {
  template <class Config>
  static __forceinline__ void run(const tiled::Worker<Config>& worker) {
    static_assert(tiled::kComputeWarps * kLanes == kTileArea);
    worker.ring.release();
    const tiled::Task& task = worker.task;
    const DeviceState& state = worker.arguments.state;
    // With constant sizes a weight's places need no division, and few registers.
    LayerLayout layer = worker.kernel.layer;
    layer.taps = Layer::Y::kSize * Layer::X::kSize;
    layer.inputs = layer.taps * Layer::kChannels;
    layer.outputs = Layer::kFilters;
#pragma unroll 1
    for (int i = 0; i < task.rows * task.columns; ++i) {
      const WeightTile tile{layer, task.row + i / task.columns, task.column + i % task.columns};
      const FilterWeight own(tile);
      if (!own.exists()) continue;
      const Index place = own.place();
      const StepValues values = tile.own(worker.job().values[worker.step]);
      formula::Parameter parameter{state.weights[place], state.first[place], state.second[place]};
      // Many parts at a time, so that their loads are in flight together.
      constexpr int kTogether = ceil_div(Parts, ceil_div(Parts, 48));
      float gradient = 0;
#pragma unroll 1
      for (int first = 0; first < Parts; first += kTogether) {
        float shares[kTogether];
        unrolled<kTogether>([&](int n) {
          const auto* part =
              reinterpret_cast<const float*>(tiled::part_place(worker.kernel.first, tile, first + n));
          shares[n] = first + n < Parts ? __ldcg(part + threadIdx.x) : 0;
        });
        unrolled<kTogether>([&](int n) { gradient += shares[n]; });
      }
      parameter = Optimizer::advance(parameter, gradient, values);
      own.publish<typename Config::Math>(parameter.weight, worker.arguments.packed_weights);
      state.weights[place] = parameter.weight;
      state.first[place] = parameter.first;
      state.second[place] = parameter.second;
    }
  }
};

template <class Maps, int Most>
struct Shift : tiled::TileByTile<Shift<Maps, Most>> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    const unsigned key = worker.job().values[worker.step].dropout_key;
    const int first = worker.first_row(row) + Fragment::row(0);
    const Move top = Move::draw(key, first, Most);
    const Move bottom = Move::draw(key, first + 8, Most);
    return Shift::writer(worker, row, [&worker, row, top, bottom](int tile) {
      return changed({}, [&](float, int i) {
        const unsigned column = min(unsigned{kTile} * tile + Fragment::column(i), Maps::kLines - 1);
        return *value_in<Maps::kLines>(worker.kernel.first, row * kTile + Fragment::row(i),
                                       Maps::moved(column, Fragment::half(i) == 0 ? top : bottom));
      });
    });
  }
};

}  // namespace sprintnn::cuda::conv
