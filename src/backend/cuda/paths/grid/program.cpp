#include "backend/cuda/paths/grid/program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <future>
#include <utility>

#include "backend/cuda/paths/grid/owner_tasks.hpp"

namespace sprintnn::cuda::grid {
namespace {

constexpr int kCopiedBytes = 16;

unsigned first_levels(int count) { return static_cast<unsigned>((1ULL << static_cast<unsigned>(count)) - 1); }

}  // namespace

GridProgram::GridProgram(const Workspace& workspace, Plan plan, const Passes& passes,
                         const MakeProgram& make_rest)
    : Program(workspace, std::move(plan)),
      shape_(workspace.shapes.grid.value()),
      passes_(passes),
      rest_workspace_{workspace.gpu, plan_.graph.shapes,       workspace.precision, {},
                      nullptr,       workspace.may_be_captured} {
  follow_state();
  auto compiled = std::async(std::launch::async, [this] { find_kernels(); });
  rest_ = make_rest(rest_workspace_);
  compiled.get();
  std::ranges::copy(shape_.levels, arguments_.levels);
  arguments_.targets = workspace.shapes.outputs;
  arguments_.rule = workspace.shapes.grid_rule;
  allocate_batch();
  if (passes.in_pairs) rest_->use_pairs(arguments_.pairs);
  // The copies to shared memory read whole pieces.
  if (kernels_.round_table != nullptr)
    arguments_.table = allocate<std::uint16_t>(shape_.values() + kCopiedBytes);
  levels_on_chip_ = divergence::levels_on_chip(shape_, usage());
  if (!passes.optimizer) return;
  arguments_.sums = allocate<int>(shape_.values());
  arguments_.units = allocate<float>(kMostGridLevels);
  map_points(divergence::unknown_points(), {});
}

template <class T>
T* GridProgram::allocate(Index count) {
  return memory_.emplace_back(workspace_.gpu, count * sizeof(T)).template as<T>();
}

void GridProgram::find_kernels() {
  const Source source = source_for(shape_, workspace_.precision, passes_);
  const Module& module = module_.emplace(workspace_.gpu, source);
  const auto find = [&](const char* routine) {
    return std::ranges::count(source.kernels, kernel_name(routine)) > 0 ? module[kernel_name(routine)]
                                                                        : nullptr;
  };
  kernels_ = {.round_table = find("round_table"),
              .gather = find("gather"),
              .look_up_on_chip = find("look_up_on_chip"),
              .look_up_in_place = find("look_up_in_place"),
              .split_into_pairs = find("split_into_pairs"),
              .return_to_points = find("return_to_points"),
              .sum_in_owners = find("sum_in_owners"),
              .sum_by_atomics = find("sum_by_atomics"),
              .update = passes_.optimizer ? module[update_kernel_name(*passes_.optimizer)] : nullptr};
}

void GridProgram::allocate_batch() {
  const Index rows = round_up(plan_.graph.batch(), kLanes);
  const Index labelled = passes_.go_back() ? rows : 0;
  const Index columns = passes_.in_pairs ? 0 : shape_.outputs();
  const Index pair_bytes = Index{round_up(shape_.outputs(), kTile)} * usage().number_bytes;
  arguments_.batch = {.features = allocate<float>(rows * columns),
                      .deltas = allocate<float>(labelled * columns),
                      .targets = allocate<float>(labelled * arguments_.targets),
                      .classes = allocate<int>(labelled),
                      .weights = allocate<float>(labelled),
                      .values = allocate<StepValues>(1)};
  arguments_.pairs = {.features = allocate<char>(passes_.in_pairs ? rows * pair_bytes : 0),
                      .deltas = allocate<char>(labelled * pair_bytes),
                      .bounds = allocate<unsigned>(Index{kBoundCopies} * kMostGridPairs),
                      .pitch = static_cast<int>(rows)};
  arguments_.points = allocate<float>(labelled * shape_.axes);
}

void GridProgram::follow_state() {
  const auto after_table = [&](float* part) { return part != nullptr ? part + shape_.values() : nullptr; };
  const DeviceState& state = arguments_.state = workspace_.state;
  if (workspace_.precision != Precision::bf16) arguments_.table = state.weights;
  rest_workspace_.state = {after_table(state.weights), after_table(state.first), after_table(state.second)};
}

void GridProgram::load_weights() {
  follow_state();
  start(kernels_.round_table, ceil_div(shape_.entries(), kThreads));
  rest_->load_weights();
}

divergence::GridUsage GridProgram::usage() const {
  const GpuProperties& gpu = workspace_.gpu.properties();
  return {plan_.graph.batch(), gpu.multiprocessors, gpu.shared_bytes,
          workspace_.precision == Precision::bf16 ? 2 : 4};
}

void GridProgram::map_points(const divergence::PointSample& points,
                             const divergence::ForcedGridMapping& forced) {
  const divergence::GridMapping mapping = map_grid(shape_, usage(), points, forced);
  levels_on_chip_ = mapping.levels_on_chip;
  shuffles_ = mapping.shuffles;
  arguments_.owned_levels = 0;
  for (unsigned level = 0; level < mapping.levels.size(); ++level)
    arguments_.owned_levels |= (mapping.levels[level].owned ? 1U : 0U) << level;
  const OwnerTasks dealt = deal_slices(shape_, mapping, usage().batch);
  arguments_.tasks = tasks_.upload<OwnerTask>(dealt.tasks);
  arguments_.task_starts = task_starts_.upload<int>(dealt.starts);
  owners_ = dealt.owners();
  slice_bytes_ = 0;
  for (const OwnerTask& task : dealt.tasks)
    slice_bytes_ = std::max(slice_bytes_, static_cast<int>(task.entries * sizeof(int)));
}

void GridProgram::start(Handle kernel, Index blocks, int threads, int shared_bytes) const {
  if (kernel == nullptr || blocks == 0) return;
  workspace_.gpu.launch(
      kernel,
      {.blocks = blocks, .threads = threads, .shared_bytes = shared_bytes, .starts_early = starts_early_},
      arguments_);
}

void GridProgram::start_on_levels(Handle kernel, unsigned levels, int parts, int threads, int shared_bytes) {
  arguments_.own_levels = levels & first_levels(shape_.level_count());
  arguments_.parts = parts;
  start(kernel, Index{std::popcount(arguments_.own_levels)} * parts, threads, shared_bytes);
}

Job GridProgram::job_for_rest(const Job& job) const {
  const DeviceSamples& given = job.samples;
  const Batch& batch = arguments_.batch;
  Job rest = job;
  rest.samples = unscaled_.samples();
  rest.samples.floats = batch.features;
  rest.list = {nullptr, 0, arguments_.rows};
  rest.steps = 1;
  if (!passes_.go_back()) return rest;
  if (given.classes != nullptr) rest.samples.classes = batch.classes;
  if (given.targets != nullptr) rest.samples.targets = batch.targets;
  if (given.weights != nullptr) rest.samples.weights = batch.weights;
  if (job.values != nullptr) rest.values = batch.values;
  rest.outputs = batch.deltas;
  return rest;
}

void GridProgram::launch(const Job& job) {
  follow_state();
  arguments_.samples = job.samples;
  arguments_.list = job.list;
  arguments_.point_gradients = job.outputs;
  for (int step = 0; step < job.steps; ++step) {
    arguments_.start = job.start(step);
    arguments_.rows = job.rows(step);
    arguments_.values = job.values != nullptr ? job.values + step : nullptr;
    const int blocks = ceil_div(arguments_.rows, kThreads);
    // From the second step on, the kernel before is the table's update, which needs nothing of the batch.
    arguments_.overlaps = step > 0 && passes_.optimizer;
    start(kernels_.gather, blocks);
    look_up();
    rest_->launch(job_for_rest(job));
    start(kernels_.split_into_pairs, blocks);
    start(kernels_.return_to_points, blocks);
    if (passes_.optimizer) update_table();
  }
}

void GridProgram::look_up() {
  const unsigned on_chip = first_levels(levels_on_chip_);
  if (levels_on_chip_ > 0) {
    const unsigned entries =
        std::ranges::max(std::span(shape_.levels).first(levels_on_chip_), {}, &GridLevel::entries).entries;
    const int bytes = static_cast<int>(entries) * shape_.features * usage().number_bytes;
    start_on_levels(kernels_.look_up_on_chip, on_chip, std::max(1, usage().multiprocessors / levels_on_chip_),
                    kOwnerThreads, bytes + 2 * kCopiedBytes);
  }
  start_on_levels(kernels_.look_up_in_place, ~on_chip, ceil_div(arguments_.rows, kScatteredRows));
}

void GridProgram::update_table() {
  arguments_.order = shuffles_ ? Permutation(ceil_div(arguments_.rows, kPointsAtOnce), 1) : Permutation();
  // The streaming kernel has left the deltas, and the update of its layers comes in between.
  arguments_.overlaps = passes_.in_pairs;
  start(kernels_.sum_in_owners, owners_, kOwnerThreads, slice_bytes_);
  // The atomics run on the multiprocessors that the owners leave.
  arguments_.overlaps = passes_.in_pairs || owners_ > 0;
  start_on_levels(kernels_.sum_by_atomics, ~arguments_.owned_levels,
                  ceil_div(arguments_.rows, kScatteredRows));
  start(kernels_.update, ceil_div(shape_.entries(), kThreads));
}

std::vector<std::string> GridProgram::notes() const {
  std::vector<std::string> notes = rest_->notes();
  notes.push_back(
      fmt::format("This plan is of the layers after the hash grid, which has kernels of its own around it. "
                  "They look up {} "
                  "of its levels in shared memory.",
                  levels_on_chip_));
  if (!passes_.optimizer) return notes;
  const int owned = std::popcount(arguments_.owned_levels);
  notes.push_back(fmt::format(
      "Owners in shared memory sum the gradient of {} of its levels, and global atomics that of {}, with the "
      "points {}.",
      owned, shape_.level_count() - owned, shuffles_ ? "shuffled" : "in their own order"));
  return notes;
}

}  // namespace sprintnn::cuda::grid
