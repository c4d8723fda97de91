// The layers that an import has found so far. Stages never change, and each points to the one before, so the
// graph's branches may share them; the network is the chain behind the output.
#pragma once

#include <functional>
#include <optional>

#include "formats/onnx/value.hpp"
#include "net/network.hpp"

namespace sprintnn::onnx {

struct Stage {
  enum class Role {
    data,        ///< A row as it is given.
    inputs,      ///< A row after `map`.
    normalized,  ///< A layer normalisation, which the next dense layer takes over.
    layer
  };
  Role role = Role::layer;
  std::shared_ptr<const Stage> parent = {};
  int depth = 0;
  MapShape gives = {};
  bool holds_maps = false;
  InputMap map = {};
  Layer layer = {};
  std::vector<float> weights = {};
  std::vector<float> biases = {};
};

/// A stage's outputs in their order.
Value outputs_of(Stage stage, Dims dims);
/// A layer after `parent` with all its parameters 0. Throws if it does not fit.
Stage stage_after(const std::shared_ptr<const Stage>& parent, const Layer& layer);

bool is_in_order(const Value& flow);
bool is_unscaled(const Value& flow);

/// A flow of the data as the outputs of an `InputMap`, if one can give it.
std::optional<Value> entered(const Value& flow, const MapShape& picture);
/// `flow` unscaled, from a last layer that has no activation yet, if that needs no further layer.
std::optional<Value> absorbed(const Value& flow);
/// The same, with a further layer if need be.
Value settled(const Value& flow);
/// `flow` as the very outputs of a stage: unscaled and in order.
Value exact(const Value& flow);

/// A dense layer, whose weights `connections` gives by calling its argument for each.
using Connect = std::function<void(Index output, Index input, double weight)>;
Value linear(Value flow, const Dims& dims, const std::function<void(const Connect&)>& connections);
Value activated(const Value& flow, Activation activation);
/// Over the whole row, without gain or bias.
Value normalized(const Value& flow, double epsilon);
/// `skip` + `branch`, if `branch` is one dense layer on `skip`.
std::optional<Value> residual_sum(const Value& skip, Value branch);

/// The scale and shift of each channel of a stage that holds maps.
struct ChannelAffine {
  std::vector<double> scales;
  std::vector<double> shifts;
};
/// Nothing if the values of one channel differ in either.
std::optional<ChannelAffine> channel_affine(const Value& flow);
/// A 1 × 1 convolution that applies `channels`.
Stage scaling_stage(const std::shared_ptr<const Stage>& parent, const ChannelAffine& channels);

/// Of [1, channels, width] or [1, channels, height, width].
MapShape maps_of(const Value& flow);
/// Whether a window can slide over `flow`.
bool can_slide_over(const Value& flow);
/// `weights` are [channels][input channels of a group][y][x].
Value convolved(const Value& flow, const Window& window, std::span<const double> weights, Index channels,
                Index groups = 1);
Value pooled(const Value& flow, LayerKind kind, const Window& window);

}  // namespace sprintnn::onnx
