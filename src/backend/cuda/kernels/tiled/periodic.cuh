// The periodic layer's three kernels. Its columns are data, so that tables of any width share their code.
#pragma once

#include "backend/cuda/kernels/periodic.cuh"
#include "backend/cuda/kernels/tiled/elementwise.cuh"
#include "backend/cuda/kernels/tiled/products.cuh"

namespace sprintnn::cuda::tiled {

/// For a tile of rows of a tensor, the function from a lane's value and any column to that element.
__forceinline__ auto element_reader(const auto& worker, const StoredTensor& tensor, int row) {
  return [&worker, &tensor, row](int i, int column) {
    const auto* const tile = reinterpret_cast<const float*>(worker.fragment(tensor, row, column / kTile));
    return tile[Fragment::place(Fragment::row(i), column % kTile)];
  };
}

inline const float* periodic_parameters(const auto& worker) {
  return worker.arguments.state.weights + worker.kernel.layer.weights;
}

/// Tasks read whole rows, so they leave their sources in the cache for each other.
template <class Self>
struct OnWholeRows : TileByTile<Self> {
  static void finish_reading(const auto& /*worker*/, const StoredTensor& /*source*/) {}
};

struct Periodic : OnWholeRows<Periodic> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    return writer(worker, row, [&worker, row](int column) {
      const PeriodicTile own(worker.kernel.periodic, periodic_parameters(worker), column);
      return own.forward(own.inputs(element_reader(worker, worker.kernel.first, row)));
    });
  }
};

struct PeriodicBackward : OnWholeRows<PeriodicBackward> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    return writer(worker, row, [&worker, row](int column) {
      const auto deltas = element_reader(worker, worker.kernel.second, row);
      return changed(worker.get(worker.kernel.first, row, column), [&](float x, int i) {
        return by_input(worker.kernel.periodic, periodic_parameters(worker),
                        column * kTile + Fragment::column(i), x,
                        [&](int output) { return deltas(i, output); });
      });
    });
  }

 private:
  static __forceinline__ float by_input(const PeriodicColumns& columns, const float* parameters, int input,
                                        float x, auto delta) {
    const int number = input - columns.first_number;
    const bool is_kept = input < columns.kept;
    const int first = is_kept ? input : columns.kept + number * (columns.waves + 1);
    const int count = is_kept ? 1 : number >= 0 && number < columns.numbers ? columns.waves + 1 : 0;
    float sum = 0;
#pragma unroll 1
    for (int output = first; output < first + count; ++output) {
      const float* const weights = parameters + kPeriodicWeights * output;
      const float gain = parameters[kPeriodicWeights * columns.outputs() + output];
      sum += delta(output) * weights[0] *
             formula::periodic_output(output > first ? 1.0F : 0.0F, x, weights[0], weights[1], gain).by_phase;
    }
    return sum;
  }
};

/// A warp sums a tile of outputs over the task's part of the batch.
struct PeriodicGradient {
  static void fetch(const auto& worker) { worker.ring.pass(); }

  static __forceinline__ void run(const auto& worker) {
    worker.ring.release();
    const Task& task = worker.task;
    const KernelArguments& kernel = worker.kernel;
#pragma unroll 1
    for (int output = task.row + worker.warp; output < task.row + task.rows; output += kComputeWarps) {
      const PeriodicTile own(kernel.periodic, periodic_parameters(worker), output);
      PeriodicSums sums;
#pragma unroll 1
      for (int row = task.depth; row < task.depth + task.depths; ++row)
        own.add_gradient(own.inputs(element_reader(worker, kernel.first, row)),
                         worker.get(kernel.second, row, output), sums);
#pragma unroll 1
      for (int input = task.column; input < task.column + task.columns; ++input)
        KeepPart::take(worker, output, input, sums.as_tile(input > 0));
    }
  }
};

}  // namespace sprintnn::cuda::tiled
