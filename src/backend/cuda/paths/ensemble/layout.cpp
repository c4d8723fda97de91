#include "backend/cuda/paths/ensemble/layout.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/paths/packed_weights.hpp"
#include "backend/cuda/paths/path.hpp"
#include "backend/cuda/paths/user_formulas.hpp"
#include "core/fail.hpp"

namespace sprintnn::cuda::ensemble {
namespace {

constexpr int kFewestSlots = 2;
constexpr int kSlotsBeforeState = 3;
constexpr int kMostSlots = 8;

Optimizer optimizer_of(const KernelGraph& graph) {
  return std::get<op::Update>(std::ranges::find_if(graph.kernels, is_one_of<op::Update>)->operation)
      .optimizer;
}

const LossFunction& loss_of(const KernelGraph& graph) {
  return std::get<op::LossGradient>(
             std::ranges::find_if(graph.kernels, is_one_of<op::LossGradient>)->operation)
      .loss;
}

/// Empty unless a block's shared memory holds the rows and a ring. The state takes what is left.
std::optional<MemberLayout> lay_out_member(const KernelGraph& graph, int row_tiles, int most_blocks,
                                           Precision precision, int shared_bytes) {
  std::optional<RowPass> rows = row_pass_for(graph, row_tiles, precision);
  if (!rows || rows->tensor_end > shared_bytes) return std::nullopt;
  rows->definitions = user_definitions(graph);
  for (const expr::SharedFormula& formula : user_activations(graph))
    rows->expression = UnaryFunction(formula);
  const auto batch = static_cast<int>(graph.batch());
  const int windows = static_cast<int>(graph.shapes.embeddings.size()) * ceil_div(batch, kUseWindow);
  Updates updates = deal_updates(rows->layers, windows, ceil_div(tiles_in(batch), row_tiles), most_blocks);

  const auto patch_offset = static_cast<int>(rows->tensor_end);
  const int ring_offset =
      round_up(patch_offset + static_cast<int>(sizeof(Patch)) * updates.most_patches, 128);
  const int left = shared_bytes - ring_offset;
  if (left < kFewestSlots * rows->slot_bytes) return std::nullopt;
  const int kept =
      std::clamp((left - kSlotsBeforeState * rows->slot_bytes) / kQuarterBytes, 0, updates.most_quarters);
  const int slots = std::min(kMostSlots, (left - kept * kQuarterBytes) / rows->slot_bytes);
  const MemberPlan plan{.inputs = rows->inputs,
                        .embedded_inputs = graph.shapes.embedded_inputs,
                        .outputs = graph.shapes.outputs,
                        .input_delta_tiles = rows->input_delta_tiles,
                        .instruction_count = static_cast<int>(rows->instructions.size()),
                        .loss_instruction = rows->loss_instruction,
                        .blocks = static_cast<int>(updates.blocks.size()),
                        .patch_offset = patch_offset,
                        .tensor_offset = rows->tensor_offset,
                        .ring = {ring_offset, slots, rows->slot_bytes},
                        .state_offset = ring_offset + slots * rows->slot_bytes,
                        .kept_quarters = kept,
                        .spilled_quarters = updates.most_quarters - kept};
  return MemberLayout{std::move(*rows), std::move(updates), plan};
}

std::optional<Layout> lay_out_wave(std::span<const KernelGraph> graphs, int row_tiles, Precision precision,
                                   const GpuProperties& gpu) {
  Layout layout{.precision = precision,
                .optimizer = optimizer_of(graphs.front()),
                .row_tiles_each = row_tiles,
                .row_blocks = ceil_div(static_cast<int>(tiles_in(graphs.front().batch())), row_tiles)};
  layout.chunks = ceil_div(layout.row_blocks * row_tiles * operand_bytes(precision), kChunkBytes);
  const auto count = static_cast<int>(graphs.size());
  layout.wave = ceil_div(count, ceil_div(count, gpu.multiprocessors / layout.row_blocks));
  Index packed_bytes = 0;
  for (const KernelGraph& graph : graphs) {
    std::optional<MemberLayout> fitted =
        lay_out_member(graph, row_tiles, gpu.multiprocessors / layout.wave, precision, gpu.shared_bytes);
    if (!fitted) return std::nullopt;
    const MemberLayout& member = layout.members.emplace_back(std::move(*fitted));
    layout.blocks = std::max(layout.blocks, member.plan.blocks);
    layout.panels = std::max(layout.panels, member.rows.panels);
    layout.spilled_quarters = std::max(layout.spilled_quarters, member.plan.spilled_quarters);
    layout.prediction_bytes = std::max(layout.prediction_bytes, member.plan.state_offset);
    layout.training_bytes =
        std::max(layout.training_bytes, member.plan.state_offset + member.plan.kept_quarters * kQuarterBytes);
    packed_bytes = std::max(packed_bytes, member.rows.packed_bytes);
  }
  // The even waves have settled the blocks, and a launch may hold more members of that size.
  layout.wave = std::min(count, gpu.multiprocessors / layout.blocks);
  layout.outgrows_cache =
      gpu.target.hopper &&
      layout.wave * (packed_bytes + layout.published_bytes() + layout.spilled_bytes()) > gpu.cache_bytes;
  return layout;
}

/// A rough time, which only has to tell how many tiles of rows a block should take.
double step_microseconds(const Layout& layout) {
  const bool bf16 = layout.precision == Precision::bf16;
  const double rows = layout.row_tiles_each;
  double slowest = 0;
  for (const MemberLayout& member : layout.members) {
    const double tiles = static_cast<double>(member.rows.packed_bytes) / operand_bytes(layout.precision);
    slowest = std::max(slowest, 2.5 + member.plan.instruction_count * (0.4 + 0.075 * rows) +
                                    tiles * (bf16 ? 0.008 + 0.002 * rows : 0.01 + 0.024 * rows) +
                                    member.updates.longest * (bf16 ? 3.0 : 14.0));
  }
  return slowest * ceil_div(static_cast<int>(layout.members.size()), layout.wave);
}

}  // namespace

std::string objection_to(const KernelGraph& graph, Precision precision, const GpuProperties& gpu) {
  constexpr Index kMostParameters = 1 << 20U;
  if (std::string missing = missing_routine(graph); !missing.empty()) return missing;
  if (user_activations(graph).size() > 1) return "it takes only one activation that is an expression";
  if (graph.shapes.first_table > kMostParameters)
    return "one network of over a million weights fills the GPU alone";
  const auto row_blocks = static_cast<int>(tiles_in(graph.batch()));
  if (row_blocks > gpu.multiprocessors)
    return fmt::format("one batch of over {} rows fills the GPU alone", gpu.multiprocessors * kTile);
  // The fewest blocks have the most patches each, but for a few that another count cuts smaller.
  constexpr int kSpareBytes = 8 * sizeof(Patch);
  if (!lay_out_member(graph, 1, row_blocks, precision, gpu.shared_bytes - kSpareBytes))
    return "16 rows of these layers outgrow a block's registers or shared memory";
  return {};
}

bool can_share_a_launch(const KernelGraph& left, const KernelGraph& right) {
  return left.batch() == right.batch() && optimizer_of(left) == optimizer_of(right) &&
         loss_of(left) == loss_of(right) && user_definitions(left) == user_definitions(right) &&
         left.shapes.inputs == right.shapes.inputs && left.shapes.outputs == right.shapes.outputs &&
         left.shapes.embeddings == right.shapes.embeddings;
}

Layout lay_out(std::span<const KernelGraph> members, Precision precision, const GpuProperties& gpu) {
  for (const KernelGraph& member : members) {
    if (const std::string objection = objection_to(member, precision, gpu); !objection.empty())
      fail<std::logic_error>("the GPU's ensemble path does not take this step: {}", objection);
    if (!can_share_a_launch(members.front(), member))
      fail<std::logic_error>(
          "the members of one engine differ in their batch, loss, optimiser, inputs or outputs");
  }
  std::optional<Layout> best;
  for (const int row_tiles : kRowTileChoices) {
    if (row_tiles >= 2 * tiles_in(members.front().batch())) break;
    std::optional<Layout> layout = lay_out_wave(members, row_tiles, precision, gpu);
    if (layout && (!best || step_microseconds(*layout) < step_microseconds(*best))) best = std::move(layout);
  }
  return std::move(best).value();
}

}  // namespace sprintnn::cuda::ensemble
