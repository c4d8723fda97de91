#include "backend/cuda/paths/tiled/shared_step.hpp"

#include <algorithm>
#include <iterator>

#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda {
namespace {

bool feeds(const Kernel& writer, const Kernel& reader) {
  return std::ranges::any_of(writer.writes, [&](const Access& write) {
    return std::ranges::count(reader.reads, write.tensor, &Access::tensor) > 0;
  });
}

/// Moves the tables' updates to the end of the step, where they take the whole batch.
void share_embedding_deltas(KernelGraph& graph, int ranks) {
  std::vector<Kernel>& kernels = graph.kernels;
  std::vector<Kernel> updates;
  std::ranges::copy_if(kernels, std::back_inserter(updates), is_one_of<op::UpdateEmbedding>);
  if (updates.empty()) return;
  std::erase_if(kernels, is_one_of<op::UpdateEmbedding>);
  const TensorId own = std::get<op::UpdateEmbedding>(updates.front().operation).input_delta;
  const auto all = static_cast<TensorId>(graph.tensors.size());
  const Index rows = ranks * round_up(graph.batch(), kTile);
  graph.tensors.push_back({"all_returned0", rows, graph.tensors[own].columns});

  // A layer's two kernels are the pattern, as they hold the link that orders the sums.
  const auto first_finish = std::ranges::find_if(kernels, is_one_of<op::FinishSum>);
  Kernel start = first_finish[-1];
  Kernel finish = *first_finish;
  start.name = "start_sum_embeddings";
  start.operation = op::StartSum{kEmbeddingDeltas, own};
  start.reads.front().tensor = own;
  finish.name = "finish_sum_embeddings";
  finish.operation = op::FinishSum{kEmbeddingDeltas, all};
  finish.writes.front().tensor = all;
  kernels.insert(first_finish, start);
  kernels.push_back(finish);
  for (Kernel& update : updates) {
    std::get<op::UpdateEmbedding>(update.operation).input_delta = all;
    std::ranges::find(update.reads, own, &Access::tensor)->tensor = all;
    update.depth = graph.tensors[update.writes.front().tensor].rows = rows;
    kernels.push_back(update);
  }
}

/// None of the kernels that move overwrites what an earlier one reads, so each may follow its last producer.
void start_sums_early(std::vector<Kernel>& kernels) {
  for (auto kernel = kernels.begin(); kernel != kernels.end(); ++kernel) {
    if (!is_one_of<op::Gradient, op::ConvolutionGradient, op::PeriodicGradient, op::StartSum>(*kernel))
      continue;
    auto place = kernel;
    while (!feeds(place[-1], *kernel)) --place;
    std::rotate(place, kernel, kernel + 1);
  }
}

}  // namespace

Plan plan_shared_step(KernelGraph graph, Machine machine, int ranks) {
  share_embedding_deltas(graph, ranks);
  start_sums_early(graph.kernels);
  // A sum reads and writes its tensors at any time between its two kernels.
  machine.reuses_buffers = false;
  return make_plan(std::move(graph), machine, Schedule::sequential);
}

bool is_sum_over_ranks(const Kernel& kernel) { return is_one_of<op::StartSum, op::FinishSum>(kernel); }

}  // namespace sprintnn::cuda
