#include "backend/cuda/paths/grid/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <utility>

#include "backend/cuda/runtime/launch_graph.hpp"

namespace sprintnn::cuda::grid {
namespace {

/// With fewer, an owner would spend its time on clearing and emptying its slice.
constexpr Index kFewestOwnedRows = 2048;
constexpr Index kRowsForAtomics = 1024;

int level_groups(const GridShape& shape) { return ceil_div(shape.outputs(), kSectorFloats); }

}  // namespace

GridProgram::GridProgram(const Workspace& workspace, Plan plan, const Passes& passes,
                         const MakeProgram& make_rest)
    : Program(workspace, std::move(plan)),
      shape_(workspace.shapes.grid.value()),
      passes_(passes),
      rest_workspace_{workspace.gpu, plan_.graph.shapes,       workspace.precision, {},
                      nullptr,       workspace.may_be_captured},
      starts_early_(workspace.may_be_captured ? graphs_start_early(workspace.gpu)
                                              : workspace.gpu.properties().target.hopper) {
  follow_state();
  auto compiled =
      std::async(std::launch::async, [&] { module_.emplace(workspace.gpu, source_for(shape_, passes)); });
  rest_ = make_rest(rest_workspace_);
  compiled.get();
  const Module& module = module_.value();
  encode_ = module[kernel_name("encode")];
  if (passes.to_points) return_to_points_ = module[kernel_name("return_to_points")];

  const InputMap unscaled = InputMap::identity(round_up(shape_.outputs(), kTile));
  zeros_.upload<float>(unscaled.shift);
  ones_.upload<float>(unscaled.scale);
  const Index rows = round_up(plan_.graph.batch(), kLanes);
  std::ranges::copy(shape_.levels, arguments_.levels);
  arguments_.targets = workspace.shapes.outputs;
  arguments_.rule = workspace.shapes.grid_rule;
  const Index labelled = passes.go_back() ? rows : 0;
  arguments_.batch = {
      .points = allocate(rows * shape_.axes),
      .features = allocate(rows * shape_.outputs()),
      .targets = allocate(labelled * arguments_.targets),
      .classes = reinterpret_cast<int*>(allocate(labelled)),
      .weights = allocate(labelled),
      .deltas = allocate(labelled * shape_.outputs()),
      .values = reinterpret_cast<StepValues*>(allocate(sizeof(StepValues) / sizeof(unsigned)))};
  if (!passes.optimizer) return;

  sort_by_level_ = module[kernel_name("sort_by_level")];
  sum_in_owners_ = module[kernel_name("sum_in_owners")];
  sum_by_atomics_ = module[kernel_name("sum_by_atomics")];
  update_ = module[update_kernel_name(*passes.optimizer)];
  arguments_.by_level.deltas = allocate(rows * shape_.outputs());
  arguments_.by_level.points = allocate(rows * shape_.axes);
  arguments_.by_level.pitch = static_cast<int>(rows);
  arguments_.by_level.magnitudes = allocate(Index{kMostGridLevels} * kMostParts);
  arguments_.sums = reinterpret_cast<int*>(allocate(shape_.values()));
  arguments_.units = allocate(kMostGridLevels);
  map_points(divergence::unknown_points(), {});
}

float* GridProgram::allocate(Index floats) {
  return memory_.emplace_back(workspace_.gpu, floats * sizeof(float)).as<float>();
}

void GridProgram::follow_state() {
  const auto after_table = [&](float* part) { return part != nullptr ? part + shape_.values() : nullptr; };
  const DeviceState& state = arguments_.state = workspace_.state;
  rest_workspace_.state = {after_table(state.weights), after_table(state.first), after_table(state.second)};
}

void GridProgram::load_weights() {
  follow_state();
  rest_->load_weights();
}

void GridProgram::map_points(const divergence::PointSample& points,
                             const divergence::ForcedGridMapping& forced) {
  const GpuProperties& gpu = workspace_.gpu.properties();
  const Index batch = plan_.graph.batch();
  mapping_ = map_grid(shape_, {batch, gpu.multiprocessors, gpu.shared_bytes}, points, forced);
  Index slices = 0;
  for (const divergence::LevelMapping& level : mapping_.levels) slices += level.owned ? level.slices : 0;
  // An owner fills a multiprocessor, so a few owners too many would double the time.
  const auto owners_of_slice = static_cast<int>(std::clamp(gpu.multiprocessors / std::max<Index>(slices, 1),
                                                           Index{1}, ceil_div(batch, kFewestOwnedRows)));
  std::vector<SumTask> tasks;
  slice_bytes_ = 0;
  for (int level = 0; level < shape_.level_count(); ++level) {
    const unsigned entries = shape_.levels[level].entries;
    const unsigned each = mapping_.levels[level].slice_entries;
    for (unsigned first = 0; mapping_.levels[level].owned && first < entries; first += each) {
      for (int part = 0; part < owners_of_slice; ++part)
        tasks.push_back({level, part, owners_of_slice, first, std::min(each, entries - first)});
      slice_bytes_ = std::max(slice_bytes_, static_cast<int>(each * sizeof(int)) * shape_.features);
    }
  }
  owner_tasks_ = static_cast<int>(tasks.size());
  const auto parts = static_cast<int>(ceil_div(batch, kRowsForAtomics));
  for (int level = 0; level < shape_.level_count(); ++level) {
    for (int part = 0; !mapping_.levels[level].owned && part < parts; ++part)
      tasks.push_back({level, part, parts, 0, 0});
  }
  atomic_tasks_ = static_cast<int>(tasks.size()) - owner_tasks_;
  tasks_.upload<SumTask>(tasks);
}

void GridProgram::start(Handle kernel, Index blocks, int threads, int shared_bytes) const {
  if (blocks == 0) return;
  workspace_.gpu.launch(
      kernel,
      {.blocks = blocks, .threads = threads, .shared_bytes = shared_bytes, .starts_early = starts_early_},
      arguments_);
}

Job GridProgram::job_for_rest(const Job& job) const {
  const DeviceSamples& given = arguments_.samples;
  const Batch& batch = arguments_.batch;
  Job rest = job;
  rest.samples = {.floats = batch.features,
                  .bytes = nullptr,
                  .classes = given.classes != nullptr ? batch.classes : nullptr,
                  .targets = given.targets != nullptr ? batch.targets : nullptr,
                  .weights = given.weights != nullptr ? batch.weights : nullptr,
                  .shift = zeros_.as<float>(),
                  .scale = ones_.as<float>()};
  rest.list = {nullptr, 0, arguments_.rows};
  if (job.values != nullptr) rest.values = batch.values;
  if (passes_.go_back()) rest.outputs = batch.deltas;
  rest.steps = 1;
  return rest;
}

void GridProgram::launch(const Job& job) {
  follow_state();
  arguments_.samples = job.samples;
  if (!passes_.go_back()) {
    arguments_.samples.classes = nullptr;
    arguments_.samples.targets = arguments_.samples.weights = nullptr;
  }
  arguments_.list = job.list;
  arguments_.point_gradients = job.outputs;
  for (int step = 0; step < job.steps; ++step) {
    arguments_.start = job.start(step);
    arguments_.rows = job.rows(step);
    arguments_.values = job.values != nullptr ? job.values + step : nullptr;
    const int blocks = ceil_div(arguments_.rows, kThreads);
    start(encode_, Index{blocks} * level_groups(shape_));
    rest_->launch(job_for_rest(job));
    if (passes_.to_points) start(return_to_points_, blocks);
    if (passes_.optimizer) update_table();
  }
}

void GridProgram::update_table() {
  LevelMajor& by_level = arguments_.by_level;
  by_level.order = mapping_.shuffles ? Permutation(arguments_.rows, 1) : Permutation();
  by_level.parts = std::min(ceil_div(arguments_.rows, kThreads), kMostParts);
  start(sort_by_level_, Index{by_level.parts} * level_groups(shape_), kThreads,
        kSectorFloats * kThreads / kLanes * sizeof(float));
  arguments_.tasks = tasks_.as<SumTask>();
  start(sum_in_owners_, owner_tasks_, kOwnerThreads, slice_bytes_);
  arguments_.tasks += owner_tasks_;
  start(sum_by_atomics_, atomic_tasks_);
  start(update_, ceil_div(shape_.entries(), kThreads));
}

std::vector<std::string> GridProgram::notes() const {
  std::vector<std::string> notes = rest_->notes();
  notes.emplace_back(
      "This plan is of the layers after the hash grid, which has kernels of its own around it.");
  if (!passes_.optimizer) return notes;
  const auto owned = std::ranges::count_if(mapping_.levels, &divergence::LevelMapping::owned);
  notes.push_back(fmt::format(
      "Owners in shared memory sum the gradient of {} of its levels, and global atomics that of {}, with the "
      "points {}.",
      owned, shape_.level_count() - owned, mapping_.shuffles ? "shuffled" : "in their own order"));
  return notes;
}

}  // namespace sprintnn::cuda::grid
