// A tile of a layer's weights: its place in the flat state, its packed copies, and its optimiser step.
#pragma once

#include "backend/cuda/kernels/formulas.cuh"
#include "backend/cuda/kernels/fragment.cuh"

namespace sprintnn::cuda {

/// A fragment's rows are outputs and its columns inputs. The tile after the last input holds the biases in
/// its first column.
struct WeightTile {
  const LayerLayout& layer;
  int output;
  int input;

  [[nodiscard]] bool is_biases() const { return input == tiles_in(layer.inputs); }

  /// The step, with this tile's own rate and decay.
  [[nodiscard]] StepValues own(const StepValues& values) const {
    return values.under(is_biases() ? layer.bias_rule : layer.weight_rule);
  }

  /// The tile's place among its layer's, in the order of the packed weights and of a gradient's parts.
  [[nodiscard]] Index index() const {
    return static_cast<Index>(output) * (tiles_in(layer.inputs) + 1) + input;
  }

  /// Calls `visit(i, place)` for each value that is not padding, with its place in the flat state.
  template <class Visit>
  __forceinline__ void for_real_values(Visit visit) const {
    const int pitch = is_biases() ? 1 : layer.inputs;
    const int columns = is_biases() ? 1 : layer.inputs - input * kTile;
    const Index corner = layer.weights + static_cast<Index>(output) * kTile * pitch +
                         (is_biases() ? static_cast<Index>(layer.outputs) * layer.inputs : input * kTile);
    for_each_value([&](int i) {
      if (output * kTile + Fragment::row(i) < layer.outputs && Fragment::column(i) < columns) {
        visit(i, corner + static_cast<Index>(Fragment::row(i)) * pitch + Fragment::column(i));
      }
    });
  }

  [[nodiscard]] Fragment load(const float* flat) const {
    Fragment result{};
    for_real_values([&](int i, Index place) { result[i] = flat[place]; });
    return result;
  }

  void store(const Fragment& values, float* flat) const {
    for_real_values([&](int i, Index place) { flat[place] = values[i]; });
  }

  /// Rewrites the copies of the tile that the forward and the backward product read.
  template <class Math>
  void publish(const Fragment& weights, char* packed) const {
    constexpr int kTileBytes = Math::Operand::kBytes;
    char* forward = packed + (layer.forward_tiles + index()) * kTileBytes;
    if (is_biases()) {
      if (Fragment::column(0) != 0) return;
      reinterpret_cast<float*>(forward)[Fragment::row(0)] = weights[0];
      reinterpret_cast<float*>(forward)[Fragment::row(2)] = weights[2];
      return;
    }
    Math::rows_of(weights).store(forward);
    if (layer.backward_tiles < 0) return;
    const Index backward =
        layer.backward_tiles + static_cast<Index>(input) * tiles_in(layer.outputs) + output;
    Math::columns_of(weights).store(packed + backward * kTileBytes);
  }
};

struct TileState {
  static constexpr int kBytes = 3 * Fragment::kBytes;

  Fragment weights;
  Fragment first;
  Fragment second;

  static TileState load(const WeightTile& tile, const DeviceState& state) {
    return {tile.load(state.weights), tile.load(state.first), tile.load(state.second)};
  }

  void store(const WeightTile& tile, const DeviceState& state) const {
    tile.store(weights, state.weights);
    tile.store(first, state.first);
    tile.store(second, state.second);
  }

  template <class Optimizer>
  __forceinline__ void advance(const Fragment& gradient, const StepValues& values) {
    for_each_value([&](int i) {
      const formula::Parameter next =
          Optimizer::advance({weights[i], first[i], second[i]}, gradient[i], values);
      weights[i] = next.weight;
      first[i] = next.first;
      second[i] = next.second;
    });
  }

  static TileState load(const char* place) {
    return {Fragment::load(place), Fragment::load(place + Fragment::kBytes),
            Fragment::load(place + 2 * Fragment::kBytes)};
  }

  /// `write`, if given, stores each piece.
  __forceinline__ void store(char* place, auto... write) const {
    weights.packed().store(place, write...);
    first.packed().store(place + Fragment::kBytes, write...);
    second.packed().store(place + 2 * Fragment::kBytes, write...);
  }
};

/// Packs weights before the first launch, with a warp for each tile of each layer.
template <class Math>
__global__ void pack_weights(const __grid_constant__ LayersToPack all, const float* weights, char* packed) {
  const LayerLayout* layer = all.layers;
  int index = static_cast<int>(blockIdx.x);
  const auto across = [&] { return tiles_in(layer->inputs) + 1; };
  for (; index >= tiles_in(layer->outputs) * across(); ++layer) index -= tiles_in(layer->outputs) * across();
  const WeightTile tile{*layer, index / across(), index % across()};
  tile.publish<Math>(tile.load(weights), packed);
}

}  // namespace sprintnn::cuda
