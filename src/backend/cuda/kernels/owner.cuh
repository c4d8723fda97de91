// The owner of a weight tile sums its gradient over the batch, always in the same order, applies the
// optimiser and publishes the new weights in the form that the products read. The gradient never leaves
// registers, and the optimiser's state stays in shared memory for the whole launch if it fits.
#pragma once

#include "backend/cuda/kernels/formulas.cuh"
#include "backend/cuda/kernels/fragment.cuh"
#include "backend/cuda/kernels/ring.cuh"

namespace sprintnn::cuda {

/// A fragment's rows are outputs and its columns inputs. The tile after the last input holds the biases in
/// its first column.
struct WeightTile {
  const LayerLayout& layer;
  int output;
  int input;

  [[nodiscard]] bool is_biases() const { return input == tiles_in(layer.inputs); }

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

  template <class Math>
  void publish(const Fragment& weights, char* packed) const {
    constexpr int kTileBytes = Math::Operand::kBytes;
    char* forward =
        packed + (layer.forward_tiles + static_cast<Index>(output) * (tiles_in(layer.inputs) + 1) + input) *
                     kTileBytes;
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

  static TileState load(const char* place) {
    return {Fragment::load(place), Fragment::load(place + Fragment::kBytes),
            Fragment::load(place + 2 * Fragment::kBytes)};
  }

  void store(char* place) const {
    weights.packed().store(place);
    first.packed().store(place + Fragment::kBytes);
    second.packed().store(place + 2 * Fragment::kBytes);
  }
};

template <class Config>
struct Owner {
  using Math = typename Config::Math;
  static constexpr int kTileBytes = Math::Operand::kBytes;
  static constexpr bool kStateOnChip = Config::kStateOffset >= 0;

  const ResidentArguments& arguments;
  Ring<Config>& ring;
  WorkerTasks tasks;
  int warp;

  /// For the fetching warp: each patch's strips of deltas, then of inputs, once the rows have published them.
  void fetch(int step) const {
#pragma unroll 1
    for (int index = 0; index < tasks.patches; ++index) {
      const Patch patch = arguments.patches[tasks.first_patch + index];
      const int input = patch.first_input + lane() - patch.outputs;
      const Index strip = lane() < patch.outputs ? patch.delta_strip + patch.first_output + lane()
                          : input < tiles_in(patch.layer.inputs)
                              ? patch.input_strip + step % 2 * patch.odd_shift + input
                              : kOnesStrip;
      const int each = stretch(patch);
      if (index == 0) await_counter(&arguments.counters->rows, (step + 1) * arguments.carriers);
      ring.fetch(arguments.published + strip * arguments.row_tiles * kTileBytes, patch.outputs + patch.inputs,
                 arguments.row_tiles, each);
    }
  }

  void update(int step) const {
#pragma unroll 1
    for (int index = 0; index < tasks.patches; ++index) {
      const Patch patch = arguments.patches[tasks.first_patch + index];
      if (!has_tile(patch)) {
        ring.skip(ceil_div(arguments.row_tiles, stretch(patch)));
        continue;
      }
      const WeightTile tile = own_tile(patch);
      const StepValues values =
          tile.is_biases() ? arguments.values[step].without_decay() : arguments.values[step];
      const Fragment gradient = sum_gradient(patch);
      TileState state = kStateOnChip ? TileState::load(place(index)) : TileState::load(tile, arguments.state);
      for_each_value([&](int i) {
        const formula::Parameter next = Config::Optimizer::advance(
            {state.weights[i], state.first[i], state.second[i]}, gradient[i], values);
        state.weights[i] = next.weight;
        state.first[i] = next.first;
        state.second[i] = next.second;
      });
      tile.publish<Math>(state.weights, arguments.packed_weights);
      if constexpr (kStateOnChip) {
        state.store(place(index));
      } else {
        state.store(tile, arguments.state);
      }
    }
  }

  void bring_state() const {
    for_tiles_on_chip(
        [&](const WeightTile& tile, char* at) { TileState::load(tile, arguments.state).store(at); });
  }

  void return_state() const {
    for_tiles_on_chip(
        [&](const WeightTile& tile, char* at) { TileState::load(at).store(tile, arguments.state); });
  }

 private:
  [[nodiscard]] bool has_tile(const Patch& patch) const { return warp < patch.outputs * patch.inputs; }

  [[nodiscard]] WeightTile own_tile(const Patch& patch) const {
    return {patch.layer, patch.first_output + warp / patch.inputs, patch.first_input + warp % patch.inputs};
  }

  [[nodiscard]] int stretch(const Patch& patch) const {
    return Ring<Config>::stretch(patch.outputs + patch.inputs, arguments.row_tiles);
  }

  [[nodiscard]] char* place(int index) const {
    return shared_memory() + Config::kStateOffset + (index * Config::kWarps + warp) * TileState::kBytes;
  }

  template <class Visit>
  void for_tiles_on_chip(Visit visit) const {
#pragma unroll 1
    for (int index = 0; kStateOnChip && index < tasks.patches; ++index) {
      const Patch patch = arguments.patches[tasks.first_patch + index];
      if (has_tile(patch)) visit(own_tile(patch), place(index));
    }
  }

  [[nodiscard]] __forceinline__ Fragment sum_gradient(const Patch& patch) const {
    const int each = stretch(patch);
    const int deltas = warp / patch.inputs * each * kTileBytes;
    const int inputs = (patch.outputs + warp % patch.inputs) * each * kTileBytes;
    constexpr int kUnroll = Math::kUnroll > 4 ? 4 : Math::kUnroll;
    typename Math::Sum sum;
#pragma unroll 1
    for (int done = 0; done < arguments.row_tiles; done += each) {
      const char* slot = ring.acquire();
      const int terms = min(each, arguments.row_tiles - done);
#pragma unroll kUnroll
      for (int k = 0; k < terms; ++k) sum.add(slot + deltas + k * kTileBytes, slot + inputs + k * kTileBytes);
      ring.release();
    }
    return sum.finish();
  }
};

}  // namespace sprintnn::cuda
