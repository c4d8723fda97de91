// What a kernel computes. Every back end has one routine for each of these.
#pragma once

#include <variant>

#include "sprintnn/options.hpp"

namespace sprintnn {

using TensorId = int;
constexpr TensorId kNoTensor = -1;

namespace op {

/// Copies the batch's rows from the data, scaled.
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
  Activation activation;
  float dropout;
  TensorId input;
  TensorId output;
  TensorId slope;
};

/// Sums the rows' weighted losses; delta = the derivative of their mean by the outputs.
struct LossGradient {
  Loss loss;
  TensorId outputs;
  TensorId targets;
  TensorId delta;
};

/// input_delta = (delta × weights) ∘ slope.
struct DenseBackward {
  int layer;
  TensorId delta;
  TensorId slope;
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

/// Hands the outputs to the caller.
struct StoreOutputs {
  TensorId outputs;
};

}  // namespace op

using Operation = std::variant<op::GatherInputs, op::GatherTargets, op::Dense, op::LossGradient,
                               op::DenseBackward, op::Update, op::StoreOutputs>;

}  // namespace sprintnn
