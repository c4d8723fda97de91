#include "backend/cuda/ranks/gradient_sums.hpp"

#include <algorithm>

namespace sprintnn::cuda {
namespace {

constexpr const char* kSumParts = "sprintnn::cuda::sum_parts";

bool feeds(const Kernel& writer, const Kernel& reader) {
  return std::ranges::any_of(writer.writes, [&](const Access& write) {
    return std::ranges::count(reader.reads, write.tensor, &Access::tensor) > 0;
  });
}

/// None of these overwrites what an earlier kernel reads, so each may follow its last producer.
bool leads_to_a_sum(const Operation& operation) {
  return std::holds_alternative<op::Gradient>(operation) ||
         std::holds_alternative<op::ConvolutionGradient>(operation) ||
         std::holds_alternative<op::StartSum>(operation);
}

}  // namespace

Plan plan_shared_step(KernelGraph graph, Machine machine) {
  std::vector<Kernel>& kernels = graph.kernels;
  for (auto kernel = kernels.begin(); kernel != kernels.end(); ++kernel) {
    if (!leads_to_a_sum(kernel->operation)) continue;
    auto place = kernel;
    while (!feeds(place[-1], *kernel)) --place;
    std::rotate(place, kernel, kernel + 1);
  }
  // A sum reads and writes its tensors at any time between its two kernels.
  machine.reuses_buffers = false;
  return make_plan(std::move(graph), machine, Schedule::sequential);
}

bool is_sum_over_ranks(const Kernel& kernel) {
  return std::holds_alternative<op::StartSum>(kernel.operation) ||
         std::holds_alternative<op::FinishSum>(kernel.operation);
}

Source gradient_sums_source() { return {"#include \"backend/cuda/kernels/sum_parts.cuh\"\n", {kSumParts}}; }

GradientSums::GradientSums(const Workspace& workspace, const Plan& plan, const tiled::TaskTable& table)
    : workspace_(workspace),
      plan_(plan),
      first_row_tile_(static_cast<int>(workspace.ranks->rank * tiles_in(plan.graph.batch()))),
      module_(workspace.gpu, gradient_sums_source()) {
  const auto floats_of = [&](TensorId id) { return reinterpret_cast<float*>(table.tensor(id).fragments); };
  for (const Kernel& kernel : plan.graph.kernels) {
    if (const auto* start = std::get_if<op::StartSum>(&kernel.operation)) {
      const Tensor& parts = plan.graph.tensors[start->parts];
      const std::size_t floats = tiles_in(parts.rows) * tiles_in(parts.columns) * kTileArea;
      message_of_layer_[start->layer] = messages_.size();
      messages_.push_back({{floats_of(start->parts), floats}});
    } else if (const auto* finish = std::get_if<op::FinishSum>(&kernel.operation)) {
      messages_[message_of_layer_.at(finish->layer)].total = floats_of(finish->total);
    }
  }
}

void GradientSums::run(const Kernel& kernel) {
  if (!transport_) transport_ = connect_gpus(*workspace_.ranks, workspace_.gpu, messages_);
  if (const auto* finish = std::get_if<op::FinishSum>(&kernel.operation)) {
    transport_->finish(message_of_layer_.at(finish->layer));
    return;
  }
  const auto& start = std::get<op::StartSum>(kernel.operation);
  const std::size_t message = message_of_layer_.at(start.layer);
  if (const int parts = plan_.graph.tensors[start.parts].planes; parts > 1) {
    const Index quads = std::ssize(messages_[message].own) / 4;
    workspace_.gpu.launch(module_[kSumParts], Grid::covering(quads), messages_[message].own.data(), quads,
                          parts);
  }
  transport_->start(message);
}

}  // namespace sprintnn::cuda
