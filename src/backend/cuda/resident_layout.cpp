#include "backend/cuda/resident_layout.hpp"

#include <algorithm>

#include "core/environment.hpp"
#include "core/overloaded.hpp"

namespace sprintnn::cuda {
namespace {

int knob(const char* name, int value) {
  return environment(name).empty() ? value : std::stoi(environment(name));
}

constexpr int kFragmentBytes = kTileArea * sizeof(float);
constexpr int kBarrierBytes = 1024;
constexpr int kMostSlots = 16;
constexpr int kMostExchanges = kBarrierBytes / 8 - 2 * kMostSlots;
/// Two slots keep a copy in flight; the optimiser's state may not squeeze the ring below four.
constexpr int kFewestSlots = 2;
constexpr int kSlotsBeforeState = 4;

/// Notes how the stage of rows reads each tensor. Returns whether it reads it at all.
std::vector<bool> mark_readers(const Plan& plan, ResidentLayout& layout) {
  std::vector<bool> read(plan.graph.tensors.size());
  const auto multiplied = [&](TensorId id) { layout.tensors[id].operand = layout.tensors[id].whole = true; };
  for (const KernelId id : plan.stages.front().kernels) {
    const Kernel& kernel = plan.graph.kernels[id];
    for (const Access& access : kernel.reads) read[access.tensor] = true;
    std::visit(Overloaded{[&](const op::Dense& dense) { multiplied(dense.input); },
                          [&](const op::DenseBackward& backward) { multiplied(backward.delta); },
                          [&](const op::LossGradient& loss) {
                            // Only a softmax over several tiles looks beyond the warp's own.
                            layout.tensors[loss.outputs].whole =
                                loss.loss == Loss::cross_entropy && kernel.columns > kTile;
                          },
                          [](const auto&) {}},
               kernel.operation);
  }
  return read;
}

/// Returns the end of the tensors in shared memory.
Index place_tensors(const Plan& plan, ResidentLayout& layout) {
  const std::vector<bool> read = mark_readers(plan, layout);
  Index end = kBarrierBytes;
  for (const KernelId writer : plan.stages.front().kernels) {
    const Kernel& kernel = plan.graph.kernels[writer];
    for (const TensorId id : kernel.writes) {
      TensorLayout& tensor = layout.tensors[id];
      const int tiles = static_cast<int>(tiles_in(plan.graph.tensors[id].columns));
      const int ways = tiles >= layout.team ? layout.team : 1;
      if (read[id]) {
        tensor.offset = static_cast<int>(end);
        end += Index{tensor.whole ? tiles : ceil_div(tiles, ways)} *
               (tensor.operand ? layout.tile_bytes() : kFragmentBytes);
        if (tensor.whole && ways > 1) tensor.barrier = layout.exchanges++;
      }
      if (plan.places[id] == Place::shared) {
        tensor.strip = layout.strips;
        // A kernel that reads nothing runs ahead of the stage's wait, while the last step's copy is in use.
        tensor.odd_shift = kernel.reads.empty() ? tiles : 0;
        layout.strips += tiles + tensor.odd_shift;
      }
    }
  }
  return end;
}

void place_weights(const Network& network, bool training, ResidentLayout& layout) {
  for (int layer = 0; layer < network.depth(); ++layer) {
    const LayerShape shape = network.shape(layer);
    const Index inputs = tiles_in(shape.inputs);
    const Index outputs = tiles_in(shape.outputs);
    LayerLayout placed{shape.inputs, shape.outputs, shape.weights, layout.packed_tiles, -1};
    layout.packed_tiles += outputs * (inputs + 1);
    if (training && layer > 0) {
      placed.backward_tiles = layout.packed_tiles;
      layout.packed_tiles += outputs * inputs;
    }
    layout.layers.push_back(placed);
  }
}

}  // namespace

Machine resident_machine(const GpuProperties& gpu) {
  return {.workers = gpu.multiprocessors,
          .max_team = gpu.target.hopper ? knob("K_TEAM", 4) : 1,
          .max_row_tiles = 1,
          .max_patch_tiles = kComputeWarps,
          .operand_cost = 1,
          .patch_cost = 6};
}

std::optional<ResidentLayout> lay_out(const Plan& plan, const Network& network, Precision precision,
                                      int shared_bytes) {
  const bool training = plan.stages.size() > 1;
  ResidentLayout layout;
  layout.precision = precision;
  layout.team = plan.stages.front().team;
  layout.tensors.resize(plan.graph.tensors.size());
  layout.slot_bytes = knob("K_SLOT", 18) * 1024;
  place_weights(network, training, layout);

  Index end = place_tensors(plan, layout);
  const auto slots_after = [&](Index used) { return (shared_bytes - used) / layout.slot_bytes; };
  if (slots_after(end) < kFewestSlots || layout.exchanges > kMostExchanges) return std::nullopt;
  if (training) {
    const auto& lists = plan.stages.back().tasks;
    const Index patches = std::ssize(*std::ranges::max_element(lists, {}, &std::vector<TileTask>::size));
    const Index state_bytes = patches * kComputeWarps * 3 * kFragmentBytes;
    if (slots_after(end + state_bytes) >= kSlotsBeforeState) {
      layout.state_offset = static_cast<int>(end);
      end += state_bytes;
    }
  }
  layout.ring_offset = static_cast<int>(end);
  layout.slots = static_cast<int>(std::min<Index>(slots_after(end), kMostSlots));
  return layout;
}

}  // namespace sprintnn::cuda
