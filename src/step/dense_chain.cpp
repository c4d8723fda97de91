#include "step/dense_chain.hpp"

#include <algorithm>
#include <span>

namespace sprintnn {
namespace {

/// Takes a graph's kernels from the front, each only if it is of the expected operation.
class KernelCursor {
 public:
  explicit KernelCursor(const KernelGraph& graph) : rest_(graph.kernels) {}

  template <class Op>
  const Op* take() {
    const Op* const operation = rest_.empty() ? nullptr : std::get_if<Op>(&rest_.front().operation);
    if (operation != nullptr) rest_ = rest_.subspan(1);
    return operation;
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::span<const Kernel> rest_;
};

/// Matches the first layer's backward product, if the step has one, and what reads its result.
bool match_return(KernelCursor& cursor, TensorId delta, int tables, DenseChain& chain) {
  const auto* back = cursor.take<op::DenseBackward>();
  if (back == nullptr) return tables == 0;
  if (back->layer != 0 || back->delta != delta || back->slope != kNoTensor) return false;
  chain.returned_inputs = tables > 0 ? chain.embedded_inputs : chain.inputs();
  if (tables == 0) {
    const auto* store = cursor.take<op::StoreOutputs>();
    return store != nullptr && store->outputs == back->input_delta;
  }
  for (int table = 0; table < tables; ++table) {
    const auto* update = cursor.take<op::UpdateEmbedding>();
    if (update == nullptr || update->embedding != table || update->input_delta != back->input_delta)
      return false;
  }
  return true;
}

/// Matches the loss and all that follows it, and notes the loss and the optimiser in `chain`.
bool match_training(KernelCursor& cursor, std::span<const op::Dense> layers, TensorId targets, int tables,
                    DenseChain& chain) {
  const op::Dense& last = layers.back();
  const auto* loss = cursor.take<op::LossGradient>();
  if (loss != nullptr && (loss->outputs != last.output || loss->targets != targets)) return false;
  if (last.activation != Activation::identity) return false;
  chain.trains = true;
  if (loss != nullptr) chain.loss = loss->loss;

  std::vector<TensorId> deltas(layers.size(), loss != nullptr ? loss->delta : targets);
  for (int layer = last.layer; layer > 0; --layer) {
    const auto* back = cursor.take<op::DenseBackward>();
    if (back == nullptr || back->layer != layer || back->delta != deltas[layer] ||
        back->slope != layers[layer - 1].slope)
      return false;
    deltas[layer - 1] = back->input_delta;
  }
  if (!match_return(cursor, deltas.front(), tables, chain)) return false;
  for (int layer = last.layer; layer >= 0; --layer) {
    const auto* update = cursor.take<op::Update>();
    if (update == nullptr || update->layer != layer || update->input != layers[layer].input ||
        update->delta != deltas[layer])
      return false;
    if (layer < last.layer && update->optimizer != chain.optimizer) return false;
    chain.optimizer = update->optimizer;
  }
  return true;
}

}  // namespace

int DenseChain::widest() const {
  int most = inputs();
  for (const Link& link : links) most = std::max(most, link.shape.outputs);
  return most;
}

std::optional<DenseChain> match_dense_chain(const KernelGraph& graph) {
  KernelCursor cursor(graph);
  const auto* gather = cursor.take<op::GatherInputs>();
  if (gather == nullptr) return std::nullopt;
  const auto* targets = cursor.take<op::GatherTargets>();

  DenseChain chain;
  chain.embedded_inputs = graph.shapes.embedded_inputs;
  std::vector<op::Dense> layers;
  TensorId latest = gather->inputs;
  while (const auto* dense = cursor.take<op::Dense>()) {
    if (dense->layer != chain.depth() || dense->input != latest) return std::nullopt;
    chain.links.push_back({graph.shapes.layers[dense->layer], dense->activation, dense->dropout});
    layers.push_back(*dense);
    latest = dense->output;
  }
  if (layers.empty() || layers.back().dropout > 0) return std::nullopt;

  if (targets != nullptr) {
    if (!match_training(cursor, layers, targets->targets, static_cast<int>(graph.shapes.embeddings.size()),
                        chain))
      return std::nullopt;
  } else if (const auto* store = cursor.take<op::StoreOutputs>();
             store == nullptr || store->outputs != latest) {
    return std::nullopt;
  }
  return cursor.at_end() ? std::optional(chain) : std::nullopt;
}

}  // namespace sprintnn
