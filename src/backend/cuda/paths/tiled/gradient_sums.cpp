#include "backend/cuda/paths/tiled/gradient_sums.hpp"

namespace sprintnn::cuda {
namespace {

constexpr const char* kSumParts = "sprintnn::cuda::sum_parts";

}  // namespace

Source gradient_sums_source() { return {"#include \"backend/cuda/kernels/sum_parts.cuh\"\n", {kSumParts}}; }

GradientSums::GradientSums(const Workspace& workspace, const Plan& plan, const tiled::TaskTable& table)
    : workspace_(workspace),
      first_row_tile_(static_cast<int>(workspace.ranks->rank * tiles_in(plan.graph.batch()))),
      module_(workspace.gpu, gradient_sums_source()),
      embedding_deltas_(workspace.gpu) {
  const auto floats_of = [&](TensorId id) { return reinterpret_cast<float*>(table.tensor(id).fragments); };
  for (const Kernel& kernel : plan.graph.kernels) {
    if (const auto* start = std::get_if<op::StartSum>(&kernel.operation)) {
      const Tensor& parts = plan.graph.tensors[start->parts];
      std::span message(floats_of(start->parts), tiles_in(parts.rows) * tiles_in(parts.columns) * kTileArea);
      std::span place = message;
      if (start->layer == kEmbeddingDeltas) {
        embedding_deltas_.reserve(workspace.ranks->size * place.size_bytes());
        message = {embedding_deltas_.as<float>(), workspace.ranks->size * place.size()};
        place = message.subspan(workspace.ranks->rank * place.size(), place.size());
      }
      terms_[start->layer] = {messages_.size(), floats_of(start->parts), parts.planes, place};
      messages_.push_back({message});
    } else if (const auto* finish = std::get_if<op::FinishSum>(&kernel.operation)) {
      messages_[terms_.at(finish->layer).message].total = floats_of(finish->total);
    }
  }
}

void GradientSums::run(const Kernel& kernel) {
  if (!transport_) transport_ = connect_gpus(*workspace_.ranks, workspace_.gpu, messages_);
  if (const auto* finish = std::get_if<op::FinishSum>(&kernel.operation)) {
    transport_->finish(terms_.at(finish->layer).message);
    return;
  }
  const Term& term = terms_.at(std::get<op::StartSum>(kernel.operation).layer);
  if (term.count > 1 || term.parts != term.place.data()) {
    const Index quads = std::ssize(term.place) / 4;
    workspace_.gpu.launch(module_[kSumParts], Grid::covering(quads), term.parts, quads, term.count,
                          term.place.data());
  }
  transport_->start(term.message);
}

}  // namespace sprintnn::cuda
