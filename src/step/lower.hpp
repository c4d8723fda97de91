// Turns a network into the kernels of one step.
#pragma once

#include <memory>
#include <vector>

#include "step/kernel_graph.hpp"
#include "step/lowering_choices.hpp"

namespace sprintnn {

class Network;
struct ResidualRule;

/// A caller with its own loss and optimiser takes a step in two passes. The forward one stores the outputs. A
/// backward one is given the gradient by the outputs as its targets, and may store that by the inputs. So
/// does a whole step whose inputs come from a grid.
enum class StepPart { whole, whole_to_inputs, forward, backward, backward_to_inputs };

struct Training {
  LossFunction loss = Loss::cross_entropy;
  Optimizer optimizer = Optimizer::adam;
  float label_smoothing = 0;
  Index batch = 0;
  /// Pictures are moved by up to this many pixels.
  int shift = 0;
  /// The processes that share each batch, or 0 if no gradient is summed over any. A graph is that of one.
  int ranks = 0;
  /// The embeddings whose tables are divided among them.
  std::vector<int> sharded = {};
  StepPart part = StepPart::whole;
  /// Whether the dropout nodes drop anything.
  bool drops = true;

  /// The most rows that one process takes of a batch.
  [[nodiscard]] Index share() const { return ranks > 0 ? ceil_div(batch, ranks) : batch; }

  bool operator==(const Training&) const = default;
};

/// What a prediction gives for each row. The gradient is that of the outputs' sum, each times the row's
/// target for it, by the network's inputs.
enum class Prediction { outputs, input_gradient };

/// A network as a back end sees it: the kernel graph of a step, for any batch.
class StepGraphs {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): callers hand a network to an engine.
  StepGraphs(const Network& network);

  /// Those of every graph.
  [[nodiscard]] const Shapes& shapes() const { return shapes_; }

  /// The loss includes its own softmax or sigmoid.
  [[nodiscard]] KernelGraph training(const Training& training, const LoweringChoices& choices = {}) const;
  [[nodiscard]] KernelGraph prediction(Index batch, Prediction what = Prediction::outputs,
                                       const LoweringChoices& choices = {}) const;

  /// As the function of that name in residuals.hpp.
  [[nodiscard]] ResidualRule directional_rule() const;

  /// If it starts with a hash grid: the rest of it, whose flat vector starts at `Shapes::first_layer`.
  [[nodiscard]] StepGraphs after_grid() const;

 private:
  std::shared_ptr<const Network> network_;
  Shapes shapes_;
};

}  // namespace sprintnn
