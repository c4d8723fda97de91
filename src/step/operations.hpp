// What a kernel computes. Every back end has one routine for each of these. A `layer` or an `embedding`
// is a place in the graph's `Shapes`, and a layer's number also picks its dropout mask.
#pragma once

#include <optional>
#include <variant>

#include "core/arithmetic.hpp"
#include "expr/functions.hpp"
#include "expr/loss_function.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

using TensorId = int;
constexpr TensorId kNoTensor = -1;

/// Moves no weight, and leaves the gradient in the first moments. That is all that L-BFGS needs of a device.
constexpr Optimizer kGradientOnly = Optimizer::lbfgs;

namespace op {

/// Copies the batch's rows from the data, encoded, after the embeddings' rows for their codes.
struct GatherInputs {
  TensorId inputs;
};

/// Copies the batch's targets; a class becomes a row of `class_target`.
struct GatherTargets {
  TensorId targets;
};

/// output = dropout(activation(input × weightsᵀ + biases)); slope = its derivative, if there is a slope.
struct Dense {
  int layer;
  UnaryFunction activation;
  float dropout;
  TensorId input;
  TensorId output;
  TensorId slope;
};

/// Sums the rows' weighted losses; delta = the derivative of their mean by the outputs.
struct LossGradient {
  LossFunction loss;
  TensorId outputs;
  TensorId targets;
  TensorId delta;
};

/// input_delta = (delta × weights) ∘ slope, if there is a slope. One that the plan recomputes is `gate` where
/// the tensor that it derives from is positive, and 0 elsewhere.
struct DenseBackward {
  int layer;
  float gate;
  TensorId delta;
  TensorId slope;
  TensorId input_delta;
};

/// Element by element, result = function(left, right). All three are rows, or maps of one shape, and `left`
/// may be `right`. A quotient is 0 in the padding, rows and columns alike, where it would be NaN.
struct Combine {
  BinaryFunction function;
  TensorId left;
  TensorId right;
  TensorId result;
};

/// `Dense` without the product, on rows or on maps. `stream` picks the dropout mask in place of a layer's
/// number. The function may be infinite at 0, so the output and the slope are set to 0 in the padding, rows
/// and columns alike.
struct Activate {
  int stream;
  UnaryFunction activation;
  float dropout;
  TensorId input;
  TensorId output;
  TensorId slope;
};

/// `count` columns of `tensor`, which start at `from` there and at `to` in the result. It may be empty.
struct ColumnRun {
  TensorId tensor = kNoTensor;
  int from = 0;
  int to = 0;
  int count = 0;
};

/// Copies one or two runs of columns between rows, never maps, and sets the result's other columns to 0. That
/// is a concatenation, a slice, or a slice's gradient.
struct CopyColumns {
  ColumnRun first;
  ColumnRun second;
  TensorId result;
};

/// Every row of the result, which is never maps, is the parameters that start at `offset` in the flat vector.
/// No kernel updates them.
struct Constant {
  Index offset;
  TensorId result;
};

/// Brings each row to mean 0 and variance 1. It needs no gain or bias of its own, as a dense layer follows.
struct Normalize {
  TensorId input;
  TensorId output;
};

/// Recomputes each row's mean and variance from the input.
struct NormalizeBackward {
  TensorId input;
  TensorId delta;
  TensorId input_delta;
};

/// Applies the optimiser with the gradient deltaᵀ × input. The result has a row for each output. Its columns
/// are the inputs, padded to whole tiles, and then one for the biases.
struct Update {
  int layer;
  Optimizer optimizer;
  TensorId input;
  TensorId delta;
};

/// A large batch splits `Update` in two. This sums the gradient of each part of the batch on its own.
struct Gradient {
  int layer;
  TensorId input;
  TensorId delta;
  TensorId parts;
};

/// Adds up the parts, in order, and applies the optimiser.
struct Apply {
  int layer;
  Optimizer optimizer;
  TensorId parts;
};

/// An activation's derivative, by which a kernel of the backward pass multiplies its result; there may be
/// none. One that the plan recomputes is `gate` where the tensor that it derives from is positive, and 0
/// elsewhere.
struct Slope {
  TensorId tensor = kNoTensor;
  float gate = 1;
};

/// Moves each picture by up to `most` pixels along each axis, repeating its edge.
struct Shift {
  int most;
  TensorId input;
  TensorId output;
};

/// Copies rows into maps or maps into rows, which a device may lay out differently.
struct Relayout {
  TensorId input;
  TensorId output;
  Slope slope = {};
};

/// Adds the zeros around a convolution's input. With a smaller output, it takes them off the gradient again.
struct Pad {
  int layer;
  TensorId input;
  TensorId output;
  Slope slope = {};
};

/// As `Dense`, for a convolution or for pooling.
struct SlideWindow {
  int layer;
  UnaryFunction activation;
  float dropout;
  TensorId input;
  TensorId output;
  TensorId slope;
  /// The layer that pools the activations before they are stored, if `LoweringChoices` asked for that.
  std::optional<int> pool = {};
};

/// Only max pooling has an `input`, in which it finds each window's first largest value again.
struct SlideWindowBackward {
  int layer;
  TensorId input;
  TensorId delta;
  TensorId input_delta;
  Slope slope = {};
};

/// As `Gradient`, summed over the positions too.
struct ConvolutionGradient {
  int layer;
  TensorId input;
  TensorId delta;
  TensorId parts;
};

/// The periodic layer of expr/periodic.inl, on the network's inputs.
struct Periodic {
  int layer;
  TensorId input;
  TensorId output;
};

/// The gradient by as many of the first inputs as `input_delta` has columns.
struct PeriodicBackward {
  int layer;
  TensorId input;
  TensorId delta;
  TensorId input_delta;
};

/// As `Gradient`, for the frequencies, phases and gains.
struct PeriodicGradient {
  int layer;
  TensorId input;
  TensorId delta;
  TensorId parts;
};

/// The graph's hash grid, on the network's inputs.
struct Grid {
  TensorId input;
  TensorId output;
};

struct GridBackward {
  TensorId input;
  TensorId delta;
  TensorId input_delta;
};

/// Sums the gradient of the grid's table, and applies the optimiser to the values for which it is not 0.
/// `kGradientOnly` applies to all. Each tile of the kernel's rows stands for a level.
struct UpdateGrid {
  Optimizer optimizer;
  TensorId input;
  TensorId delta;
};

/// Sums each code's gradient in the batch's order, and applies the optimiser to those rows alone.
struct UpdateEmbedding {
  int embedding;
  Optimizer optimizer;
  TensorId input_delta;
};

/// Gets the rows of a sharded table that the next step will gather, while the layers' sums are under way.
struct FetchRows {
  int embedding;
};

/// With several ranks, each has a part of the batch. This adds up a layer's parts, and starts their sum over
/// the ranks, which goes on while the other layers' gradients are computed.
struct StartSum {
  int layer;
  TensorId parts;
};

/// Waits for that sum. `total` is a gradient of one part.
struct FinishSum {
  int layer;
  TensorId total;
};

/// Hands the outputs to the caller.
struct StoreOutputs {
  TensorId outputs;
};

}  // namespace op

using Operation =
    std::variant<op::GatherInputs, op::GatherTargets, op::Dense, op::LossGradient, op::DenseBackward,
                 op::Combine, op::Normalize, op::NormalizeBackward, op::Update, op::Gradient, op::Apply,
                 op::StoreOutputs, op::Shift, op::Relayout, op::Pad, op::SlideWindow, op::SlideWindowBackward,
                 op::ConvolutionGradient, op::UpdateEmbedding, op::FetchRows, op::StartSum, op::FinishSum,
                 op::Activate, op::CopyColumns, op::Constant, op::Periodic, op::PeriodicBackward,
                 op::PeriodicGradient, op::Grid, op::GridBackward, op::UpdateGrid>;

}  // namespace sprintnn
