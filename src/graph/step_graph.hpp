// Turns a network into the kernels of one step.
#pragma once

#include "graph/kernel_graph.hpp"
#include "net/network.hpp"

namespace sprintnn {

struct Training {
  Loss loss = Loss::cross_entropy;
  Optimizer optimizer = Optimizer::adam;
  float label_smoothing = 0;
  Index batch = 0;
  /// Pictures are moved by up to this many pixels.
  int shift = 0;
  /// The processes that share each batch, or 0 if no gradient is summed over any. A graph is that of one.
  int ranks = 0;
  /// The embeddings whose tables are divided among them.
  std::vector<int> sharded = {};

  /// The most rows that one process takes of a batch.
  [[nodiscard]] Index share() const { return ranks > 0 ? ceil_div(batch, ranks) : batch; }

  bool operator==(const Training&) const = default;
};

/// What a prediction gives for each row. The gradient is that of the outputs' sum, each times the row's
/// target for it, by the network's inputs.
enum class Prediction { outputs, input_gradient };

/// The loss includes its own softmax or sigmoid. Gradients are summed over `gradient_parts` parts of the
/// batch at once, which a large batch needs to occupy a device.
KernelGraph training_graph(const Network& network, const Training& training, int gradient_parts = 1);

KernelGraph prediction_graph(const Network& network, Index batch, Prediction what = Prediction::outputs);

}  // namespace sprintnn
