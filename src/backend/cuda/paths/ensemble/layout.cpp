#include "backend/cuda/paths/ensemble/layout.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/cuda/paths/packed_weights.hpp"

namespace sprintnn::cuda::ensemble {
namespace {

/// What a warp's registers hold: the sums of a hidden layer, or the outputs and their targets.
constexpr int kMostWarpTiles = 8;
constexpr int kMostOutputTiles = 4;
/// A larger network fills the GPU alone.
constexpr Index kMostParameters = 1 << 20U;
/// If a block took more tiles of rows, a launch would have so many members that what they publish would
/// outgrow the cache.
constexpr int kMostRowTiles = 4;
constexpr int kFewestSlots = 2;
constexpr int kSlotsBeforeState = 3;
constexpr int kMostSlots = 8;

/// Gives each layer its packed tiles, its panels and its warps. Returns whether the sums fit in registers.
bool place_layers(Layout& layout) {
  const Precision precision = layout.precision;
  const int tile_bytes = operand_bytes(precision);
  const auto take_panels = [&](int count) { return std::exchange(layout.panels, layout.panels + count); };
  Index tiles = 0;
  layout.slot_bytes = kQuarterBytes;
  for (int index = 0; index < layout.chain.depth(); ++index) {
    const LayerShape& shape = layout.chain.links[index].shape;
    const int inputs = tiles_in(shape.inputs);
    const int outputs = tiles_in(shape.outputs);
    const int bias_bytes = round_up(outputs * kTile * static_cast<int>(sizeof(float)), tile_bytes);
    const Index forward = tiles + bias_bytes / tile_bytes;
    const Index backward = forward + Index{inputs} * outputs;
    tiles = backward + (index > 0 ? inputs * outputs : 0);
    layout.slot_bytes =
        std::max(layout.slot_bytes, std::max(kQuarterBytes, outputs * tile_bytes) + bias_bytes);
    const WarpCover cover = cover_patch(layout.row_tiles_each, outputs, precision == Precision::fp32);
    if (cover.down * cover.across > kMostWarpTiles) return false;
    LayerLayout weights = layer_layout(shape);
    weights.forward_tiles = forward;
    if (index > 0) weights.backward_tiles = backward;
    layout.layers.push_back({.weights = weights,
                             .cover = cover,
                             .input_panel = take_panels(index == 0 ? 2 * inputs : inputs),
                             .delta_panel = take_panels(outputs)});
  }
  layout.packed_bytes = tiles * tile_bytes;
  layout.chunks = ceil_div(layout.row_blocks * layout.row_tiles_each * tile_bytes, kChunkBytes);
  return true;
}

/// Returns whether a block's shared memory holds the rows and a ring. The state takes what is left.
bool place_in_shared_memory(int shared_bytes, Layout& layout) {
  const DenseChain& chain = layout.chain;
  const int column_bytes = layout.row_tiles_each * operand_bytes(layout.precision);
  // The inputs and then the deltas, in the order of their making, go to two buffers in turn.
  std::vector<std::pair<int*, int>> tensors;
  tensors.reserve(2 * layout.layers.size());
  for (LayerPlaces& layer : layout.layers) tensors.emplace_back(&layer.input, layer.weights.inputs);
  for (int index = chain.depth() - 1; index >= 0; --index)
    tensors.emplace_back(&layout.layers[index].delta, layout.layers[index].weights.outputs);
  std::array<Index, 2> sizes{};
  for (std::size_t i = 0; i < tensors.size(); ++i)
    sizes.at(i % 2) = std::max(sizes.at(i % 2), Index{tiles_in(tensors[i].second)} * column_bytes);
  if (sizes[0] + sizes[1] > shared_bytes) return false;
  const int start = round_up(kPatchOffset + static_cast<int>(sizeof(Patch)) * layout.most_patches, 128);
  for (std::size_t i = 0; i < tensors.size(); ++i)
    *tensors[i].first = start + static_cast<int>(i % 2 == 0 ? 0 : sizes[0]);
  layout.ring_offset = start + static_cast<int>(sizes[0] + sizes[1]);

  const auto slope_bytes = [&](int index) {
    const DenseChain::Link& layer = chain.links[index];
    const int each = layer.activation == Activation::relu ? layout.row_tiles_each * kLanes : column_bytes;
    return round_up(tiles_in(layer.shape.outputs) * each, 128);
  };
  int left = shared_bytes - layout.ring_offset;
  for (int index = 0; index + 1 < chain.depth(); ++index) left -= slope_bytes(index);
  if (left < kFewestSlots * layout.slot_bytes) return false;

  int quarters = 0;
  for (const Patch& patch : layout.patches)
    quarters = std::max(quarters, patch.first_quarter + patch.quarters);
  layout.kept_quarters =
      std::clamp((left - kSlotsBeforeState * layout.slot_bytes) / kQuarterBytes, 0, quarters);
  layout.spilled_quarters = quarters - layout.kept_quarters;
  layout.slots = std::min(kMostSlots, (left - layout.kept_quarters * kQuarterBytes) / layout.slot_bytes);
  int end = layout.prediction_bytes();
  for (int index = 0; index + 1 < chain.depth(); ++index)
    layout.layers[index].slopes = std::exchange(end, end + slope_bytes(index));
  layout.state_offset = end;
  return true;
}

/// Cuts a rectangle into the fewest patches, and of those the squarest, since they read the fewest panels.
void cut_into_patches(const Patch& whole, int side, std::vector<Patch>& patches) {
  const auto cost = [&](int warps_down) {
    const int down = ceil_div(whole.outputs, warps_down * side);
    const int across = ceil_div(whole.inputs, kPatchWarps / warps_down * side);
    const bool too_long = (warps_down + kPatchWarps / warps_down) * side > kMostPatchPanels;
    return std::tuple(too_long, down * across, down * whole.inputs + across * whole.outputs);
  };
  const int warps_down = std::ranges::min({1, 2, 4, 8}, {}, cost);
  const int height = warps_down * side;
  const int width = kPatchWarps / warps_down * side;
  for (int output = 0; output < whole.outputs; output += height) {
    for (int input = 0; input < whole.inputs; input += width) {
      Patch& patch = patches.emplace_back(whole);
      patch.first_output += output;
      patch.first_input += input;
      patch.outputs = std::min(height, whole.outputs - output);
      patch.inputs = std::min(width, whole.inputs - input);
      patch.side = side;
      patch.warps_across = ceil_div(patch.inputs, side);
      patch.warps = ceil_div(patch.outputs, side) * patch.warps_across;
      patch.quarters = std::min(patch.outputs, side) * std::min(patch.inputs, side);
    }
  }
}

/// A patch's time, relative to a full one's. Its warps work side by side, so it hardly matters how many there
/// are.
double patch_cost(const Patch& patch) { return (patch.side == 1 ? 0.45 : 1) + patch.warps * 1e-3; }

struct Deal {
  std::vector<std::vector<Patch>> lists;
  double longest = 0;
};

/// Gives each patch in turn to the block with the least work so far. The last blocks come first, since they
/// may have no rows.
Deal deal(const std::vector<Patch>& patches, int row_blocks, int most_blocks) {
  // A block with neither rows nor patches would run ahead of the others.
  const int blocks = std::max(row_blocks, std::min(most_blocks, static_cast<int>(patches.size())));
  std::vector<std::vector<Patch>> lists(blocks);
  std::vector<double> loads(blocks);
  for (Patch patch : patches) {
    const auto least = std::ranges::min_element(loads);
    std::vector<Patch>& list = lists[loads.end() - least - 1];
    patch.first_quarter = list.empty() ? 0 : list.back().first_quarter + list.back().quarters;
    list.push_back(patch);
    *least += patch_cost(patch);
  }
  return {std::move(lists), std::ranges::max(loads)};
}

/// Returns the most that one block has to do. The patches left over from whole rounds are cut smaller, if
/// that evens the blocks out.
double deal_patches(int most_blocks, Layout& layout) {
  std::vector<Patch> large;
  for (const LayerPlaces& layer : layout.layers) {
    Patch whole{};
    whole.layer = layer.weights;
    whole.outputs = tiles_in(layer.weights.outputs);
    whole.inputs = tiles_in(layer.weights.inputs);
    whole.input_panel = layer.input_panel;
    whole.odd_shift = large.empty() ? whole.inputs : 0;
    whole.delta_panel = layer.delta_panel;
    cut_into_patches(whole, whole.outputs > 1 && whole.inputs > 1 ? 2 : 1, large);
  }
  std::ranges::stable_sort(large, std::greater(), patch_cost);
  const auto left_over = std::span(large).last(large.size() % most_blocks);
  std::vector<Patch> mixed(large.begin(), large.end() - std::ssize(left_over));
  for (const Patch& patch : left_over) cut_into_patches(patch, 1, mixed);
  const Deal best = std::ranges::min(
      {deal(large, layout.row_blocks, most_blocks), deal(mixed, layout.row_blocks, most_blocks)}, {},
      &Deal::longest);

  layout.blocks = static_cast<int>(best.lists.size());
  layout.first_patches = {0};
  for (const std::vector<Patch>& list : best.lists) {
    layout.patches.insert(layout.patches.end(), list.begin(), list.end());
    layout.first_patches.push_back(static_cast<int>(layout.patches.size()));
    layout.most_patches = std::max(layout.most_patches, static_cast<int>(list.size()));
  }
  return best.longest;
}

/// A rough time, which only has to tell how many tiles of rows a block should take.
double step_microseconds(const Layout& layout, double patches) {
  const bool bf16 = layout.precision == Precision::bf16;
  const double tiles = static_cast<double>(layout.packed_bytes) / operand_bytes(layout.precision);
  const double rows = layout.row_tiles_each;
  return 2.5 + layout.chain.depth() * (0.8 + 0.15 * rows) +
         tiles * (bf16 ? 0.008 + 0.002 * rows : 0.01 + 0.024 * rows) + patches * (bf16 ? 3.0 : 14.0);
}

}  // namespace

std::optional<Layout> lay_out(const KernelGraph& graph, int members, Precision precision,
                              const GpuProperties& gpu) {
  const std::optional<DenseChain> chain = match_dense_chain(graph);
  if (!chain || !chain->trains || chain->depth() > kMostDepth ||
      tiles_in(chain->outputs()) > kMostOutputTiles || graph.shapes.parameter_count > kMostParameters ||
      tiles_in(graph.batch()) > gpu.multiprocessors)
    return std::nullopt;
  const auto row_tiles = static_cast<int>(tiles_in(graph.batch()));
  std::optional<Layout> best;
  double least = 0;
  for (int each = 1; each <= kMostRowTiles && each < 2 * row_tiles; each *= 2) {
    Layout layout{.chain = *chain,
                  .precision = precision,
                  .batch_tiles = row_tiles,
                  .row_tiles_each = each,
                  .row_blocks = ceil_div(row_tiles, each)};
    const int waves = ceil_div(members, gpu.multiprocessors / layout.row_blocks);
    layout.wave = ceil_div(members, waves);
    if (!place_layers(layout)) break;
    const double patches = deal_patches(gpu.multiprocessors / layout.wave, layout);
    if (!place_in_shared_memory(gpu.shared_bytes, layout)) break;
    layout.outgrows_cache =
        layout.wave * (layout.packed_bytes + layout.published_bytes() + layout.spilled_bytes()) >
        gpu.cache_bytes;
    const double time = waves * step_microseconds(layout, patches);
    if (!best || time < least) std::tie(best, least) = std::pair(std::move(layout), time);
  }
  return best;
}

bool can_share_a_launch(const KernelGraph& left, const KernelGraph& right) {
  const std::optional<DenseChain> first = match_dense_chain(left);
  const std::optional<DenseChain> second = match_dense_chain(right);
  const auto alike = [](const DenseChain::Link& own, const DenseChain::Link& other) {
    return own.shape == other.shape && own.activation == other.activation;
  };
  return first && second && first->loss == second->loss && first->optimizer == second->optimizer &&
         left.batch() == right.batch() && std::ranges::equal(first->links, second->links, alike);
}

}  // namespace sprintnn::cuda::ensemble
