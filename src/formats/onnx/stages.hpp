// The nodes that an import has found so far. A stage never changes and points to its operands, so branches
// share stages, and the network is whatever the outputs reach.
#pragma once

#include <functional>
#include <optional>

#include "core/input_map.hpp"
#include "formats/onnx/value.hpp"
#include "net/network.hpp"

namespace sprintnn::onnx {

using StagePointer = std::shared_ptr<const Stage>;

struct Stage {
  NodeOp op;
  std::vector<StagePointer> operands = {};
  Shape shape = {};
  /// The length of the longest path from the data.
  int depth = 0;
  /// A layer's weights, or a constant's values.
  std::vector<float> weights = {};
  std::vector<float> biases = {};
  /// For an input, how it comes from a row of the data. Each branch may scale and pick the data in its own
  /// way.
  InputMap map = {};
  /// Whether it is the row as given, whose scaling and picking can still go into such a map.
  bool is_data = false;

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
  [[nodiscard]] bool applies(UnaryFunction::Kind kind) const {
    return as<node::Activate>() != nullptr && as<node::Activate>()->function.kind == kind;
  }
};

/// With all its parameters 0. Throws if it does not fit its operands.
Stage make_stage(const NodeOp& op, std::vector<StagePointer> operands);
inline StagePointer shared(Stage stage) { return std::make_shared<const Stage>(std::move(stage)); }
StagePointer constant_stage(std::span<const double> numbers, const Shape& shape);
/// The same values as these maps, or as a row if they are empty.
StagePointer reshaped(const StagePointer& stage, const MapShape& maps);
/// The values of `left` and then those of `right`.
StagePointer concatenated(const StagePointer& left, const StagePointer& right);

/// A stage's outputs in their order.
Value outputs_of(const StagePointer& stage, Dims dims);
/// The outputs of `stage` in the order in which `flow` takes those of its own stage, unscaled.
Value moved_to(const StagePointer& stage, const Value& flow);
/// The values of `flow` in the order of the stage of `guide`, which has its shape and takes each output once.
Value in_order_of(const Value& flow, const Value& guide);

/// Whether `flow` takes all of its stage's outputs: in their order, or in any.
bool is_in_order(const Value& flow);
bool is_permutation(const Value& flow);
bool is_unscaled(const Value& flow);

/// A flow of the data as the outputs of an `InputMap`. Only constant padding is left to be added.
Value entered(const Value& flow);
/// 1 where a flow of the data is missing, and 0 elsewhere.
Value missing_in(const Value& flow);
/// `flow` with its scales and shifts inside the layer that it comes from, if it is one that can take them.
Value absorbed(const Value& flow);
/// `flow` unscaled, from a stage that gives no other values. The order is left open, so that a function of
/// each element between two transposes moves nothing.
Value settled(const Value& flow);
/// A stage whose outputs are the values of `flow`, in order.
StagePointer exact(const Value& flow);

/// A dense layer, whose weights `connections` gives by calling its argument for each.
using Connect = std::function<void(Index output, Index input, double weight)>;
Value linear(Value flow, const Dims& dims, const std::function<void(const Connect&)>& connections);

/// The scale and shift of each channel of a stage that holds maps.
struct ChannelAffine {
  std::vector<double> scales;
  std::vector<double> shifts;
};
/// Nothing if the values of one channel differ in either.
std::optional<ChannelAffine> channel_affine(const Value& flow);

/// Of [1, channels, width] or [1, channels, height, width].
MapShape maps_of(const Value& flow);
/// `weights` are [channels][input channels of a group][y][x].
Value convolved(const Value& flow, const Window& window, std::span<const double> weights, Index channels,
                Index groups);
Value pooled(const Value& flow, node::Pool pool);

}  // namespace sprintnn::onnx
