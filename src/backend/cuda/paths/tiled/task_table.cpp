#include "backend/cuda/paths/tiled/task_table.hpp"

#include <algorithm>
#include <cstring>

#include "backend/cuda/paths/conv/operations.hpp"
#include "backend/cuda/paths/conv/sharing.hpp"
#include "backend/cuda/paths/path.hpp"
#include "backend/cuda/paths/tensor_forms.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda::tiled {

TaskTable::TaskTable(const Workspace& workspace, const Plan& plan, const Routines& routines,
                     const Module& module, const PackedWeights& weights)
    : workspace_(workspace), plan_(plan), write_job_(module[kWriteJob]), tensors_(plan.graph.tensors.size()) {
  allocate_tensors();
  std::vector<KernelArguments> kernels;
  for (KernelId id = 0; id < std::ssize(plan.graph.kernels); ++id) {
    kernels.push_back(describe(id, weights));
    kernels.back().routine = routines.index_of(id);
  }
  upload_tasks();
  arguments_.job = job_.as<Job>();
  arguments_.kernels = kernels_.upload<KernelArguments>(kernels);
  arguments_.packed_weights = weights.tiles();
}

void TaskTable::set_job(const Job& job) {
  static_assert(std::has_unique_object_representations_v<RowList> && sizeof(Job) % sizeof(Index) == 0);
  arguments_.state = workspace_.state;
  if (workspace_.may_be_captured) return workspace_.gpu.launch(write_job_, {}, job, job_.as<Job>());
  // The same job again needs no copy.
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false difference only costs the copy.
  if (std::memcmp(&job, &host_job_, sizeof job) == 0) return;
  host_job_ = job;
  job_.upload<Job>({&job, 1});
}

void TaskTable::set_first_step(int step) {
  host_job_.first_step = step;
  job_.write_word(offsetof(Job, first_step), step);
}

void TaskTable::allocate_tensors() {
  const std::vector<TensorForms> forms = forms_of_tensors(plan_);
  std::vector<StoredTensor> buffers(tensors_.size());
  for (TensorId id = 0; id < std::ssize(tensors_); ++id) {
    const Tensor& tensor = plan_.graph.tensors[id];
    const Placement& placement = plan_.placements[id];
    constexpr std::array kElsewhere{Place::persistent, Place::on_chip, Place::recomputed};
    if (std::ranges::count(kElsewhere, placement.place) > 0) continue;
    const auto form = [&](bool wanted, char*& shared, int tile_bytes) -> char* {
      if (wanted && shared == nullptr) {
        shared = memory_
                     .emplace_back(workspace_.gpu, tiles_in(tensor.rows) * tiles_in(tensor.columns) *
                                                       tensor.planes * tile_bytes)
                     .as<char>();
      }
      return wanted ? shared : nullptr;
    };
    // Maps are operands, whoever reads them.
    const TensorForms needed = tensor.maps.empty() ? forms[id] : TensorForms{.rows = true};
    StoredTensor& buffer = buffers[placement.buffer];
    tensors_[id] = {
        .operands = form(needed.rows || needed.columns, buffer.operands, operand_bytes(workspace_.precision)),
        .fragments = form(needed.fragments, buffer.fragments, kFragmentBytes),
        .width = static_cast<int>(tensor.columns),
        .streamed = placement.place == Place::streamed,
        .discarded = false};
  }
}

KernelArguments TaskTable::describe(KernelId id, const PackedWeights& weights) const {
  KernelArguments kernel{};
  const auto stored = [&](TensorId tensor) {
    if (tensor == kNoTensor) return StoredTensor{};
    StoredTensor result = tensors_[tensor];
    result.discarded =
        plan_.placements[tensor].place == Place::discarded && plan_.placements[tensor].last_reader == id;
    return result;
  };
  const auto set = [&](TensorId first, TensorId second, TensorId result, int layer = conv::kNoLayer) {
    kernel.first = stored(first);
    kernel.second = stored(second);
    kernel.result = stored(result);
    if (layer != conv::kNoLayer) kernel.layer = weights.layer(layer);
    if (layer != conv::kNoLayer) kernel.periodic = plan_.graph.shapes.layers[layer].periodic;
    kernel.layer_index = layer;
  };
  const Kernel& own = plan_.graph.kernels[id];
  if (conv::is_on_maps(plan_.graph, own)) {
    const conv::Roles roles = conv::roles_of(plan_, own);
    set(roles.first, roles.second, roles.result, roles.layer);
    kernel.slope = stored(roles.slope);
    kernel.dropout_or_gate = roles.gate;
    return kernel;
  }
  std::visit(Overloaded{[&](const op::GatherInputs& o) { set(kNoTensor, kNoTensor, o.inputs); },
                        [&](const op::GatherTargets& o) { set(kNoTensor, kNoTensor, o.targets); },
                        [&](const op::Dense& o) {
                          set(o.input, kNoTensor, o.output, o.layer);
                          kernel.slope = stored(o.slope);
                          kernel.dropout_or_gate = o.dropout;
                        },
                        [&](const op::LossGradient& o) { set(o.outputs, o.targets, o.delta); },
                        [&](const op::DenseBackward& o) {
                          set(o.delta, plan_.read_in_place_of(o.slope), o.input_delta, o.layer);
                          kernel.dropout_or_gate = o.gate;
                        },
                        [&](const op::Combine& o) { set(o.left, o.right, o.result); },
                        [&](const op::Normalize& o) { set(o.input, kNoTensor, o.output); },
                        [&](const op::NormalizeBackward& o) { set(o.input, o.delta, o.input_delta); },
                        [&](const op::Update& o) { set(o.input, o.delta, kNoTensor, o.layer); },
                        [&](const op::Gradient& o) { set(o.input, o.delta, o.parts, o.layer); },
                        [&](const op::Periodic& o) { set(o.input, kNoTensor, o.output, o.layer); },
                        [&](const op::PeriodicBackward& o) { set(o.input, o.delta, o.input_delta, o.layer); },
                        [&](const op::PeriodicGradient& o) { set(o.input, o.delta, o.parts, o.layer); },
                        [&](const op::Apply& o) {
                          set(o.parts, kNoTensor, kNoTensor, o.layer);
                          kernel.parts = plan_.graph.tensors[o.parts].planes;
                        },
                        [&](const op::UpdateEmbedding& o) {
                          set(o.input_delta, kNoTensor, kNoTensor);
                          kernel.layer_index = o.embedding;
                        },
                        [&](const op::StoreOutputs& o) { set(o.outputs, kNoTensor, kNoTensor); },
                        [&](const op::Activate& o) {
                          set(o.input, kNoTensor, o.output);
                          kernel.slope = stored(o.slope);
                          kernel.layer_index = o.stream;
                          kernel.dropout_or_gate = o.dropout;
                        },
                        [&](const op::CopyColumns& o) { set(o.first.tensor, o.second.tensor, o.result); },
                        [&](const op::Constant& o) {
                          set(kNoTensor, kNoTensor, o.result);
                          kernel.layer.weights = o.offset;
                        },
                        [&](const op::Shift& o) { set(o.input, kNoTensor, o.output); },
                        // `GradientSums` runs these two.
                        [](const op::StartSum&) {}, [](const op::FinishSum&) {},
                        [&](const auto&) { fail_unknown_kernel(own, PathKind::tiled); }},
             own.operation);
  return kernel;
}

/// The tasks go in the plan's order for separate launches, and worker by worker for a persistent one.
void TaskTable::upload_tasks() {
  const bool persistent = plan_.schedule == Schedule::tiles;
  std::vector<Task> tasks;
  std::vector<Wait> waits;
  const auto add = [&](int index) {
    const TileTask& task = plan_.tasks[index];
    const Group& group = plan_.groups[task.group];
    const auto narrow = [](Index value) { return static_cast<int>(value); };
    const auto [rows, columns, depth] = task.box;
    tasks.push_back({group.kernels.front(), narrow(rows.first), narrow(rows.count), narrow(columns.first),
                     narrow(columns.count), narrow(depth.first), narrow(depth.count),
                     narrow((index - group.first_task) % std::ssize(group.cuts[2])),
                     narrow(std::ssize(waits)), narrow(std::ssize(task.waits)), task.signals ? 1 : 0, index});
    for (const sprintnn::Wait& wait :
         persistent ? std::span(task.waits) : std::span<const sprintnn::Wait>()) {
      waits.push_back({wait.worker, narrow(std::ssize(plan_.lists[wait.worker])), wait.count});
    }
  };
  if (persistent) {
    std::vector<int> starts{0};
    for (const std::vector<int>& list : plan_.lists) {
      std::ranges::for_each(list, add);
      starts.push_back(static_cast<int>(tasks.size()));
    }
    progress_.reserve(plan_.workers() * sizeof(Progress));
    arguments_.starts = starts_.upload<int>(starts);
    arguments_.waits = waits_.upload<Wait>(waits);
    arguments_.progress = progress_.as<Progress>();
  } else {
    for (int index = 0; index < std::ssize(plan_.tasks); ++index) add(index);
  }
  arguments_.tasks = tasks_.upload<Task>(tasks);
}

}  // namespace sprintnn::cuda::tiled
