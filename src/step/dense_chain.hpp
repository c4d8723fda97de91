// Recognises the steps that are nothing but dense layers in a row, for which back ends have special kernels.
#pragma once

#include <optional>
#include <vector>

#include "step/kernel_graph.hpp"

namespace sprintnn {

struct DenseChain {
  struct Link {
    LayerShape shape;
    UnaryFunction activation;
    float dropout = 0;
  };

  /// Link i is the graph's layer i, and reads only the link before it. There is at least one.
  std::vector<Link> links;
  /// The first inputs, which the gather looks up in embeddings.
  int embedded_inputs = 0;
  /// The rest is for a training step, whose last link has no activation and no dropout.
  bool trains = false;
  /// Without one, the targets are the gradient by the outputs.
  std::optional<LossFunction> loss = {};
  Optimizer optimizer = Optimizer::sgd;
  /// The first inputs, whose gradient goes to the embeddings' tables. Without any, it is stored for the
  /// caller.
  int returned_inputs = 0;

  [[nodiscard]] int depth() const { return static_cast<int>(links.size()); }
  [[nodiscard]] int inputs() const { return links.front().shape.inputs; }
  [[nodiscard]] int outputs() const { return links.back().shape.outputs; }
  /// The most values that the inputs or any layer have for one row.
  [[nodiscard]] int widest() const;
};

/// Empty unless the chain accounts for every kernel of the graph and for every tensor that they pass on: the
/// gather, the layers, and then either the outputs' store or the loss if there is one, the backward pass and
/// an update for each embedding and layer.
std::optional<DenseChain> match_dense_chain(const KernelGraph& graph);

}  // namespace sprintnn
