// The weights and biases of a patch that one warp updates.
#pragma once

#include "backend/cuda/kernels/ensemble/member.cuh"
#include "backend/cuda/kernels/weight_tile.cuh"

namespace sprintnn::cuda::ensemble {

/// A warp's part of a patch whose side is `Side`.
template <int Side>
struct Square {
  const Patch& patch;
  int down;
  int across;

  __forceinline__ Square(const Patch& whole, int warp)
      : patch(whole), down(warp / whole.warps_across * Side), across(warp % whole.warps_across * Side) {}

  [[nodiscard]] bool has(int m, int n) const { return down + m < patch.outputs && across + n < patch.inputs; }
  [[nodiscard]] bool owns_biases() const { return patch.first_input + across == 0; }
  [[nodiscard]] WeightTile tile(int m, int n) const {
    return {patch.layer, patch.first_output + down + m, patch.first_input + across + n};
  }
};

/// A square has up to 32 biases, and each lane of its warp updates one of them. They are so few that their
/// weights and moments stay in the flat state, in global memory.
template <class Config>
class Bias {
 public:
  /// The lane's bias is that of row `Fragment::row(value())` of the square's tile `tile()`.
  static int tile() { return lane() / 2 % 2; }
  static int value() { return lane() % 2 * 2; }

  template <int Side>
  explicit __forceinline__ Bias(const Square<Side>& square)
      : layer_(square.patch.layer),
        output_(square.tile(tile(), 0).output * kTile + Fragment::row(value())),
        real_(square.owns_biases() && tile() < Side && square.has(tile(), 0) && output_ < layer_.outputs) {}

  [[nodiscard]] __forceinline__ formula::Parameter load() const {
    const DeviceState& state = member().state;
    if (!real_) return {};
    return {state.weights[place()], state.first[place()], state.second[place()]};
  }

  __forceinline__ void store(const formula::Parameter& parameter) const {
    if (!real_) return;
    const DeviceState state = member().state;
    const Index flat = place();
    char* const end = member().packed_weights + layer_.forward_tiles * Config::Math::Operand::kBytes;
    reinterpret_cast<float*>(end)[output_ - tiles_in(layer_.outputs) * kTile] = parameter.weight;
    state.weights[flat] = parameter.weight;
    state.first[flat] = parameter.first;
    state.second[flat] = parameter.second;
  }

 private:
  [[nodiscard]] Index place() const {
    return layer_.weights + static_cast<Index>(layer_.inputs) * layer_.outputs + output_;
  }

  const LayerLayout& layer_;
  int output_;
  bool real_;
};

}  // namespace sprintnn::cuda::ensemble
