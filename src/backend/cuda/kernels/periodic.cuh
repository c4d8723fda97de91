// What a warp does for one tile of a periodic layer's outputs. The parameters stay in the flat state, in
// float32, since a rounded frequency would shift a wave's phase.
#pragma once

#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda {

/// The lane's sums over the rows so far.
struct PeriodicSums {
  Fragment frequencies{};
  Fragment phases{};
  Fragment gains{};

  /// As the `WeightTile` of the layer's weights, or of its gains.
  [[nodiscard]] __forceinline__ Fragment as_tile(bool of_gains) const {
    // Chosen value by value, since a reference to either would move both from registers to memory.
    const Fragment first =
        column_sums(changed(gains, [&](float gain, int i) { return of_gains ? gain : frequencies[i]; }));
    const Fragment second = of_gains ? Fragment{} : column_sums(phases);
    return changed({}, [&](float, int i) {
      return Fragment::column(i) == 0 ? first[i] : Fragment::column(i) == 1 ? second[i] : 0;
    });
  }
};

class PeriodicTile {
 public:
  __forceinline__ PeriodicTile(const PeriodicColumns& columns, const float* parameters, int tile) {
    const int outputs = columns.outputs();
#pragma unroll
    for (int n = 0; n < kColumns; ++n) {
      const int wanted = tile * kTile + Fragment::column(n / 2 * 4 + n % 2);
      const int output = min(wanted, outputs - 1);
      own_[n] = {columns.source(output), columns.is_wave(output) ? 1.0F : 0.0F,
                 parameters[kPeriodicWeights * output], parameters[kPeriodicWeights * output + 1],
                 wanted < outputs ? parameters[kPeriodicWeights * outputs + output] : 0};
    }
  }

  /// The input of each of the lane's values, from `read(i, column)` for the row of value `i`.
  [[nodiscard]] __forceinline__ Fragment inputs(auto read) const {
    return changed({}, [&](float, int i) { return read(i, of(i).source); });
  }

  [[nodiscard]] __forceinline__ Fragment forward(const Fragment& inputs) const {
    return changed(inputs, [&](float x, int i) { return at(x, i).value; });
  }

  /// Each output's share of the gradient by its input.
  [[nodiscard]] __forceinline__ Fragment backward(const Fragment& inputs, const Fragment& deltas) const {
    return changed(inputs, [&](float x, int i) { return deltas[i] * at(x, i).by_phase * of(i).frequency; });
  }

  __forceinline__ void add_gradient(const Fragment& inputs, const Fragment& deltas,
                                    PeriodicSums& sums) const {
    for_each_value([&](int i) {
      const formula::PeriodicOutput output = at(inputs[i], i);
      const float by_phase = deltas[i] * output.by_phase;
      sums.frequencies[i] = fmaf(by_phase, inputs[i], sums.frequencies[i]);
      sums.phases[i] = fmaf(deltas[i], output.by_phase, sums.phases[i]);
      sums.gains[i] = fmaf(deltas[i], output.by_gain, sums.gains[i]);
    });
  }

 private:
  static constexpr int kColumns = Fragment::kValues / 2;

  struct Column {
    int source;
    float is_wave;
    float frequency;
    float phase;
    float gain;
  };

  [[nodiscard]] const Column& of(int i) const { return own_[i / 4 * 2 + i % 2]; }
  [[nodiscard]] __forceinline__ formula::PeriodicOutput at(float x, int i) const {
    return formula::periodic_output(of(i).is_wave, x, of(i).frequency, of(i).phase, of(i).gain);
  }

  Column own_[kColumns];
};

}  // namespace sprintnn::cuda
