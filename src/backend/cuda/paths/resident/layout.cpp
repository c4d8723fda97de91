#include "backend/cuda/paths/resident/layout.hpp"

#include <algorithm>
#include <utility>

#include "backend/cuda/kernels/resident/arguments.hpp"
#include "backend/cuda/paths/path.hpp"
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

/// Fills in the layout's tensors, panels and exchanges, and returns the end of the tensors in shared memory.
Index place_tensors(const KernelGraph& graph, int team, Layout& layout) {
  const std::vector<TensorForms> forms = forms_of_tensors(graph);
  Index end = kBarrierBytes;
  const auto take = [&](Index bytes) { return static_cast<int>(std::exchange(end, end + bytes)); };
  layout.tensors.resize(graph.tensors.size());
  layout.panels = kOnesPanel + 1;
  for (const Kernel& kernel : graph.kernels) {
    if (kernel.domain != Domain::rows) continue;
    for (const Access& write : kernel.writes) {
      const TensorForms& form = forms[write.tensor];
      TensorLayout& tensor = layout.tensors[write.tensor];
      const Index tiles = tiles_in(kernel.columns);
      const int ways = tiles >= team ? team : 1;
      tensor.whole = form.across;
      if (form.rows) tensor.operands = take(tiles * operand_bytes(layout.precision));
      if (form.fragments)
        tensor.fragments = take((tensor.whole ? tiles : ceil_div(tiles, ways)) * kFragmentBytes);
      if ((form.rows || tensor.whole) && ways > 1) tensor.barrier = layout.exchanges++;
      if (form.columns) {
        // The gather may run ahead of the phase's wait, while the owners still read the last step's inputs.
        tensor.odd_shift = is_one_of<op::GatherInputs>(kernel) ? static_cast<int>(tiles) : 0;
        tensor.panel =
            std::exchange(layout.panels, layout.panels + static_cast<int>(tiles) + tensor.odd_shift);
      }
    }
  }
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
    most_patches = std::max<Index>(
        most_patches, std::ranges::count_if(list, [&](int task) { return plan.tasks[task].group > 0; }));
  }
  const Index state_bytes = most_patches * kComputeWarps * kStateParts * kFragmentBytes;
  if (training && slots_after(end + state_bytes) >= kSlotsBeforeState)
    layout.state_offset = static_cast<int>(std::exchange(end, end + state_bytes));
  layout.ring_offset = static_cast<int>(end);
  layout.slots = static_cast<int>(std::min<Index>(slots_after(end), kMostSlots));
  return layout;
}

}  // namespace sprintnn::cuda::resident
