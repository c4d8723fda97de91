// The end of a training step: the weights' gradients, their sums over the ranks, and the optimiser.
#pragma once

#include <span>

#include "step/graph_builder.hpp"
#include "step/lower.hpp"

namespace sprintnn {

struct LayerTensors {
  TensorId weights = kNoTensor;
  /// What the weights multiply, which for a convolution is padded.
  TensorId input = kNoTensor;
  TensorId delta = kNoTensor;
};

struct UpdateTensors {
  std::span<const LayerTensors> layers;
  std::span<const TensorId> tables;
  /// The gradient by the inputs, if there are tables.
  TensorId input_delta = kNoTensor;
  /// Stands for the connection to the other ranks, if there are any.
  TensorId link = kNoTensor;
  LayerTensors grid = {};
};

void add_weight_updates(GraphBuilder& graph, const UpdateTensors& tensors, const Training& training,
                        int gradient_parts);

}  // namespace sprintnn
