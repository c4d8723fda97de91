#include "backend/cuda/paths/tiled/source.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "backend/cuda/kernels/tiled/arguments.hpp"
#include "backend/cuda/paths/conv/operations.hpp"
#include "backend/cuda/paths/packed_weights.hpp"
#include "backend/cuda/paths/path.hpp"
#include "backend/cuda/paths/tiled/shared_step.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda::tiled {
namespace {

constexpr int kSlotBytes = 40 * 1024;
constexpr int kSide = 8;
/// Leaves room for a second block, so that a dependent kernel can set up while this one runs.
constexpr int kSlotsForFewTasks = 2;

std::string warp_grid(const Group& group, Index most_columns, Precision precision) {
  const Index rows = std::ranges::max(group.cuts[0], {}, &Range::count).count;
  Index columns = 1;
  for (const Range cut : group.cuts[1])
    columns = std::max(columns, std::min(cut.end(), most_columns) - cut.first);
  return grid_type(
      cover_patch(static_cast<int>(rows), static_cast<int>(columns), precision == Precision::fp32));
}

std::string routine_type(const Plan& plan, const Group& group, Precision precision) {
  const Kernel& kernel = plan.first_kernel(group);
  // A gradient's last column, the biases, takes no part in the product.
  const std::string grid = warp_grid(
      group, tiles_in(kernel.domain == Domain::rows ? kernel.columns : kernel.columns - 1), precision);
  return std::visit(
      Overloaded{
          [&](const op::Dense& o) {
            return fmt::format("Dense<{}, {}, {}>", grid, formula_type(o.activation), o.dropout > 0);
          },
          [&](const op::DenseBackward& o) {
            const char* slope = o.slope == kNoTensor          ? "none"
                                : plan.is_recomputed(o.slope) ? "recomputed"
                                                              : "stored";
            return fmt::format("DenseBackward<{}, Slope::{}>", grid, slope);
          },
          [&](const op::Update& o) {
            return fmt::format("Gradient<{}, Advance<{}>>", grid, formula_type(o.optimizer));
          },
          [&](const op::Gradient&) { return fmt::format("Gradient<{}, KeepPart>", grid); },
          [](const op::Apply& o) { return fmt::format("Apply<{}>", formula_type(o.optimizer)); },
          [](const op::LossGradient& o) { return fmt::format("LossGradient<{}>", formula_type(o.loss)); },
          [](const op::Combine& o) { return fmt::format("Combine<{}>", formula_type(o.function)); },
          [](const op::Activate& o) {
            return fmt::format("Activate<{}, {}>", formula_type(o.activation), o.dropout > 0);
          },
          [](const op::CopyColumns& o) {
            return fmt::format("CopyColumns<{}, {}>", column_run_type(o.first), column_run_type(o.second));
          },
          [](const op::Periodic&) { return std::string("Periodic"); },
          [](const op::PeriodicBackward&) { return std::string("PeriodicBackward"); },
          [](const op::PeriodicGradient&) { return std::string("PeriodicGradient"); },
          [](const op::Constant&) { return std::string("Constant"); },
          [](const op::Normalize&) { return std::string("Normalize"); },
          [](const op::NormalizeBackward&) { return std::string("NormalizeBackward"); },
          [&](const op::GatherInputs&) {
            return std::string(kernel.reads.empty() ? "GatherInputs" : "GatherEmbedded");
          },
          [](const op::UpdateEmbedding& o) {
            return fmt::format("UpdateEmbedding<{}>", formula_type(o.optimizer));
          },
          [](const op::GatherTargets&) { return std::string("GatherTargets"); },
          [](const op::StoreOutputs&) { return std::string("StoreOutputs"); },
          [&](const auto&) -> std::string { fail_unknown_kernel(kernel, PathKind::tiled); }},
      kernel.operation);
}

}  // namespace

Machine machine_for(const GpuProperties& gpu, Precision precision) {
  const bool bf16 = precision == Precision::bf16;
  return {.workers = gpu.multiprocessors,
          .max_row_tiles = 2 * kSide,
          .max_side = kSide,
          .max_patch_tiles = kSide * kSide,
          .merges_bias_column = true,
          .parallel_tiles = kComputeWarps,
          .interleave = 4,
          .recomputes = true,
          .reuses_buffers = true,
          .cache_tiles = static_cast<double>(gpu.cache_bytes) / operand_bytes(precision),
          .costs = {.tile_product = bf16 ? 0.002 : 0.022,
                    .tile_move = bf16 ? 0.012 : 0.016,
                    .task = 0.8,
                    .hand_over = 1.5}};
}

bool has_routine(const Kernel& kernel) {
  return is_one_of<op::GatherInputs, op::GatherTargets, op::Dense, op::DenseBackward, op::LossGradient,
                   op::Combine, op::Activate, op::CopyColumns, op::Constant, op::Normalize,
                   op::NormalizeBackward, op::Update, op::Gradient, op::Apply, op::UpdateEmbedding,
                   op::StoreOutputs, op::Shift, op::Relayout, op::Pad, op::SlideWindow,
                   op::SlideWindowBackward, op::ConvolutionGradient, op::Periodic, op::PeriodicBackward,
                   op::PeriodicGradient>(kernel);
}

Routines::Routines(const Plan& plan, Precision precision, const GpuProperties& gpu)
    : precision_(precision),
      persistent_(plan.schedule == Schedule::tiles),
      slots_(std::min((gpu.shared_bytes - static_cast<int>(sizeof(SharedHeader))) / kSlotBytes, kMostSlots)),
      indices_(plan.graph.kernels.size(), -1) {
  bool few_tasks = !persistent_;
  for (const Group& group : plan.groups) {
    if (group.kernels.size() > 1 || is_sum_over_ranks(plan.first_kernel(group))) continue;
    const std::string on_maps = conv::routine_type(plan, group, precision, gpu.target);
    few_tasks = few_tasks && (!on_maps.empty() || group.task_count() <= plan.workers());
    const std::string type = on_maps.empty() ? routine_type(plan, group, precision) : on_maps;
    indices_[group.kernels.front()] = static_cast<int>(std::ranges::find(types_, type) - types_.begin());
    if (indices_[group.kernels.front()] == std::ssize(types_)) types_.push_back(type);
  }
  if (few_tasks) slots_ = std::min(slots_, kSlotsForFewTasks);
}

void Routines::write(SourceText& text, std::vector<std::string>& kernels) const {
  text.line("namespace sprintnn::cuda::tiled {{\nstruct Config {{\n  using Math = {};",
            formula_name(name_of(precision_)));
  text.line("  static constexpr int kWarps = kComputeWarps, kRingOffset = sizeof(SharedHeader);");
  text.line("  static constexpr int kSlots = {}, kSlotBytes = {};\n}};", slots_, kSlotBytes);
  text.line("using All = Routine<{}>;", fmt::join(types_, ", "));
  for (std::size_t i = 0; i < types_.size(); ++i) text.line("using Only{} = Routine<{}>;", i, types_[i]);
  text.line("}}");
  std::set<std::string> names{pack_kernel(precision_), kWriteJob};
  for (KernelId id = 0; id < std::ssize(indices_); ++id) {
    if (indices_[id] >= 0) names.insert(kernel_name(id));
  }
  kernels.insert(kernels.end(), names.begin(), names.end());
}

std::string Routines::kernel_name(KernelId kernel) const {
  return fmt::format("tiled::run_tasks<tiled::Config, tiled::{}, {}>",
                     persistent_ ? "All" : fmt::format("Only{}", indices_[kernel]), persistent_);
}

Grid Routines::grid(const Plan& plan, const Group& group) const {
  const Kernel& kernel = plan.first_kernel(group);
  const bool staged = conv::stages_operands(plan, kernel);
  // A kernel that loads its own operands needs no ring, and hides its latency with more blocks.
  if (!persistent_ && !staged && !is_one_of<op::Dense, op::DenseBackward, op::Update, op::Gradient>(kernel))
    return {.blocks = group.task_count(), .threads = kThreads, .shared_bytes = sizeof(SharedHeader)};
  // What a staged kernel leaves of shared memory is its first-level cache.
  const int room = !persistent_ && staged ? conv::kStagingLines * conv::kLineBytes : slots_ * kSlotBytes;
  return {.blocks = persistent_ ? plan.workers() : std::min(group.task_count(), plan.workers()),
          .threads = kThreads,
          .shared_bytes = static_cast<int>(sizeof(SharedHeader)) + room,
          .cooperative = persistent_};
}

std::optional<Chains> lay_out_chains(const Plan& plan, Precision precision, const GpuProperties& gpu) {
  Chains chains;
  for (int index = 0; index < std::ssize(plan.groups); ++index) {
    if (plan.groups[index].kernels.size() == 1) continue;
    std::optional<conv::Chain> chain = conv::lay_out_chain(plan, plan.groups[index], precision, gpu);
    if (!chain) return std::nullopt;
    chains.emplace(index, std::move(*chain));
  }
  return chains;
}

Source source_for(const Plan& plan, const Chains& chains, Precision precision, const GpuProperties& gpu) {
  SourceText text("tiled");
  std::vector<std::string> kernels;
  if (std::ranges::any_of(plan.graph.kernels, is_one_of<op::Shift, op::Relayout>)) {
    conv::describe_layers(text, plan, precision);
    text.line("namespace sprintnn::cuda::tiled {{ using namespace conv; }}");
    kernels.push_back(pack_filters_kernel(precision));
  }
  Routines(plan, precision, gpu).write(text, kernels);
  for (const auto& [group, chain] : chains) {
    text.text += chain.source;
    kernels.push_back(chain.kernel);
  }
  return {std::move(text.text), std::move(kernels)};
}

}  // namespace sprintnn::cuda::tiled
