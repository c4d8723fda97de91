#include "backend/cuda/resident_program.hpp"

#include <numeric>
#include <utility>

#include "backend/cuda/resident_source.hpp"

namespace sprintnn::cuda {
namespace {

constexpr unsigned kFloatOne = 0x3f800000;
constexpr unsigned kTwoBf16Ones = 0x3f803f80;

}  // namespace

ResidentProgram::ResidentProgram(const Workspace& workspace, const Plan& plan, ResidentLayout layout,
                                 const std::optional<Training>& training)
    : workspace_(workspace),
      layout_(std::move(layout)),
      module_(workspace.gpu, resident_source(plan, layout_)),
      kernel_(module_["resident"]),
      grid_{.blocks = training ? plan.workers : plan.stages.front().busy_workers(),
            .threads = kResidentThreads,
            .shared_bytes = layout_.shared_bytes(),
            .cluster = layout_.team,
            .cooperative = training.has_value()},
      packed_weights_(workspace.gpu, layout_.packed_tiles * layout_.tile_bytes()) {
  upload_tasks(plan);
  arguments_.packed_weights = packed_weights_.as<char>();
  if (!training) return;

  const Index row_tiles = tiles_in(training->batch);
  published_.reserve(layout_.strips * row_tiles * layout_.tile_bytes());
  published_.fill(layout_.precision == Precision::bf16 ? kTwoBf16Ones : kFloatOne);
  counters_.reserve(sizeof(StageCounters));
  host_losses_.resize(grid_.blocks * kComputeWarps);
  losses_.reserve(std::span(host_losses_).size_bytes());
  arguments_.state = workspace.state;
  arguments_.published = published_.as<char>();
  arguments_.counters = counters_.as<StageCounters>();
  arguments_.losses = losses_.as<double>();
  arguments_.batch = static_cast<int>(training->batch);
  arguments_.row_tiles = static_cast<int>(row_tiles);
  arguments_.carriers = plan.stages.front().busy_workers();
  arguments_.owners = plan.stages.back().busy_workers();
  arguments_.label_smoothing = training->label_smoothing;
}

void ResidentProgram::upload_tasks(const Plan& plan) {
  std::vector<WorkerTasks> workers(plan.workers);
  std::vector<Patch> patches;
  for (const Stage& stage : plan.stages) {
    for (int worker = 0; worker < plan.workers; ++worker) {
      const std::vector<TileTask>& tasks = stage.tasks[worker];
      if (tasks.empty()) continue;
      if (stage.domain == Domain::rows) {
        workers[worker].first_row_tile = static_cast<int>(tasks.front().rows.first);
        workers[worker].row_tiles = static_cast<int>(tasks.size());
      } else {
        workers[worker].first_patch = static_cast<int>(patches.size());
        workers[worker].patches = static_cast<int>(tasks.size());
        for (const TileTask& task : tasks) patches.push_back(describe(task, plan.graph));
      }
    }
  }
  arguments_.workers = workers_.upload<WorkerTasks>(workers);
  arguments_.patches = patches_.upload<Patch>(patches);
}

Patch ResidentProgram::describe(const TileTask& task, const KernelGraph& graph) const {
  const auto& update = std::get<op::Update>(graph.kernels[task.kernel].operation);
  return {.layer = layout_.layers[update.layer],
          .first_output = static_cast<int>(task.rows.first),
          .outputs = static_cast<int>(task.rows.count),
          .first_input = static_cast<int>(task.columns.first),
          .inputs = static_cast<int>(task.columns.count),
          .input_strip = layout_.tensors[update.input].strip,
          .odd_shift = layout_.tensors[update.input].odd_shift,
          .delta_strip = layout_.tensors[update.delta].strip};
}

void ResidentProgram::load_weights() {
  for (const LayerLayout& layer : layout_.layers) {
    const Grid grid{.blocks = Index{tiles_in(layer.outputs)} * (tiles_in(layer.inputs) + 1),
                    .threads = kLanes};
    workspace_.gpu.launch(module_["pack"], grid, layer, workspace_.state.weights, arguments_.packed_weights);
  }
}

double ResidentProgram::train(const RowList& rows, std::span<const StepValues> values) {
  arguments_.samples = workspace_.samples;
  arguments_.list = rows;
  arguments_.values = values_.upload(values);
  arguments_.steps = static_cast<int>(values.size());
  counters_.fill(0);
  workspace_.gpu.launch(kernel_, grid_, arguments_);
  losses_.download<double>(host_losses_);
  return std::accumulate(host_losses_.begin(), host_losses_.end(), 0.0);
}

void ResidentProgram::predict(const RowList& rows, float* outputs) {
  arguments_.samples = workspace_.samples;
  arguments_.list = rows;
  arguments_.outputs = outputs;
  workspace_.gpu.launch(kernel_, grid_, arguments_);
}

}  // namespace sprintnn::cuda
