#include "backend/cuda/paths/resident/layout.hpp"

#include <algorithm>
#include <utility>

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/kernels/resident/arguments.hpp"
#include "backend/cuda/paths/path.hpp"
#include "backend/cuda/paths/shared_arena.hpp"
#include "backend/cuda/paths/tensor_forms.hpp"

namespace sprintnn::cuda::resident {
namespace {

constexpr int kBarrierBytes = 1024;
constexpr int kSlotBytes = 18 * 1024;
constexpr int kMostSlots = 16;
constexpr int kMostExchanges = kBarrierBytes / 8 - 2 * kMostSlots;
/// Two slots keep a copy in flight; the optimiser's state may not squeeze the ring below three.
constexpr int kFewestSlots = 2;
constexpr int kSlotsBeforeState = 3;

/// Notes where the warps wait for each other, and returns for each tensor the stages between those waits in
/// which it is in use. The blocks of a team write to each other's memory, and so keep every tensor apart.
std::vector<Reservation> find_lifetimes(const KernelGraph& graph, std::span<const TensorForms> forms,
                                        int team, Layout& layout) {
  std::vector<Reservation> lifetimes(graph.tensors.size());
  int stage = 0;
  for (KernelId id = 0; id < std::ssize(graph.kernels); ++id) {
    const Kernel& kernel = graph.kernels[id];
    if (kernel.domain != Domain::rows) continue;
    for (const Access& read : kernel.reads) {
      KernelId& awaited_by = layout.tensors[read.tensor].awaited_by;
      if (awaited_by >= 0 || !(forms[read.tensor].rows || forms[read.tensor].across)) continue;
      awaited_by = id;
      stage += team == 1 ? 1 : 0;
    }
    for (const Access& read : kernel.reads) lifetimes[read.tensor].last = stage;
    for (const Access& write : kernel.writes) lifetimes[write.tensor] = {.first = stage, .last = stage};
  }
  return lifetimes;
}

/// Fills in the layout's tensors, panels and exchanges, and returns the end of the tensors in shared memory.
Index place_tensors(const KernelGraph& graph, int team, Layout& layout) {
  const std::vector<TensorForms> forms = forms_of_tensors(graph);
  layout.tensors.resize(graph.tensors.size());
  const std::vector<Reservation> lifetimes = find_lifetimes(graph, forms, team, layout);
  std::vector<Reservation> rooms;
  std::vector<int*> offsets;
  layout.panels = kOnesPanel + 1;
  for (const Kernel& kernel : graph.kernels) {
    if (const auto* update = std::get_if<op::UpdateEmbedding>(&kernel.operation)) {
      layout.tensors[update->input_delta].for_tables = true;
      layout.input_delta_tiles = static_cast<int>(tiles_in(graph.tensors[update->input_delta].columns));
    }
    if (kernel.domain != Domain::rows) continue;
    for (const Access& write : kernel.writes) {
      const TensorForms& form = forms[write.tensor];
      TensorLayout& tensor = layout.tensors[write.tensor];
      const auto reserve = [&](int& offset, Index bytes) {
        rooms.emplace_back(lifetimes[write.tensor]).bytes = bytes;
        offsets.push_back(&offset);
      };
      const Index tiles = tiles_in(kernel.columns);
      const int ways = tiles >= team ? team : 1;
      tensor.whole = form.across;
      if (form.rows) reserve(tensor.operands, tiles * operand_bytes(layout.precision));
      if (graph.tensors[write.tensor].derivable_from != kNoTensor) {
        reserve(tensor.bits, tiles * kLanes);
      } else if (form.fragments) {
        reserve(tensor.fragments, (tensor.whole ? tiles : ceil_div(tiles, ways)) * kFragmentBytes);
      }
      if ((form.rows || tensor.whole) && ways > 1) tensor.barrier = layout.exchanges++;
      if (form.columns) {
        // The gather may run ahead of the phase's wait, while the owners still read the last step's inputs.
        tensor.odd_shift = is_one_of<op::GatherInputs>(kernel) ? static_cast<int>(tiles) : 0;
        tensor.panel =
            std::exchange(layout.panels, layout.panels + static_cast<int>(tiles) + tensor.odd_shift);
      }
    }
  }
  layout.scratch_offset = kBarrierBytes;
  const Index end =
      place_reservations(rooms, kBarrierBytes + (layout.input_delta_tiles > 0 ? kTableScratchBytes : 0));
  for (std::size_t i = 0; i < rooms.size(); ++i) *offsets[i] = static_cast<int>(rooms[i].offset);
  return end;
}

}  // namespace

Machine machine_for(const GpuProperties& gpu, Precision precision) {
  const bool bf16 = precision == Precision::bf16;
  return {.workers = gpu.multiprocessors,
          .max_team = gpu.target.hopper ? 4 : 1,
          .max_patch_tiles = kComputeWarps,
          .parallel_tiles = 4,
          .costs = {.tile_product = bf16 ? 0.005 : 0.024,
                    .tile_move = bf16 ? 0.005 : 0.006,
                    .task = 1,
                    .hand_over = 1}};
}

bool fits(const KernelGraph& graph, int team, Precision precision, int shared_bytes) {
  Layout layout{.precision = precision, .weights = {graph, precision}};
  return place_tensors(graph, team, layout) + kFewestSlots * kSlotBytes <= shared_bytes &&
         layout.exchanges <= kMostExchanges;
}

Layout lay_out(const Plan& plan, Precision precision, int shared_bytes) {
  const bool training = plan.groups.size() > 1;
  Layout layout{.precision = precision, .weights = {plan.graph, precision}, .slot_bytes = kSlotBytes};
  Index end = place_tensors(plan.graph, plan.groups.front().team, layout);
  const auto slots_after = [&](Index used) { return (shared_bytes - used) / layout.slot_bytes; };

  Index most_patches = 0;
  for (const std::vector<int>& list : plan.lists) {
    Index patches = 0;
    for (const int index : list) {
      const TileTask& task = plan.tasks[index];
      if (!is_one_of<op::Update>(plan.first_kernel(plan.groups[task.group]))) continue;
      most_patches = std::max(most_patches, ++patches);
      layout.patch_tiles =
          std::max(layout.patch_tiles, static_cast<int>(task.box[0].count * task.box[1].count));
    }
  }
  const Index state_bytes = most_patches * layout.patch_tiles * kStateParts * kFragmentBytes;
  if (training && slots_after(end + state_bytes) >= kSlotsBeforeState)
    layout.state_offset = static_cast<int>(std::exchange(end, end + state_bytes));
  layout.ring_offset = static_cast<int>(end);
  layout.slots = static_cast<int>(std::min<Index>(slots_after(end), kMostSlots));
  return layout;
}

}  // namespace sprintnn::cuda::resident
