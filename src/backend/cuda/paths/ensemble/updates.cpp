#include "backend/cuda/paths/ensemble/updates.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace sprintnn::cuda::ensemble {
namespace {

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
constexpr double kWindowCost = 0.6;

/// Gives each patch and window in turn to the block with the least work so far. The last blocks come first,
/// since they may have no rows.
Updates deal_in_turn(const std::vector<Patch>& patches, int windows, int row_blocks, int most_blocks) {
  // A block with nothing to do would run ahead of the others.
  const int blocks = std::max(row_blocks, std::min(most_blocks, static_cast<int>(patches.size()) + windows));
  Updates updates{.patches = {}, .blocks = std::vector<BlockUpdates>(blocks)};
  std::vector<std::vector<Patch>> lists(blocks);
  std::vector<double> loads(blocks);
  const auto least_loaded = [&](double cost) {
    const auto least = std::ranges::min_element(loads);
    *least += cost;
    return loads.end() - least - 1;
  };
  const auto deal_patch = [&](Patch patch) {
    std::vector<Patch>& list = lists[least_loaded(patch_cost(patch))];
    patch.first_quarter = list.empty() ? 0 : list.back().first_quarter + list.back().quarters;
    updates.most_quarters = std::max(updates.most_quarters, patch.first_quarter + patch.quarters);
    list.push_back(patch);
  };
  const auto small = std::ranges::find(patches, 1, &Patch::side);
  std::for_each(patches.begin(), small, deal_patch);
  for (int window = 0; window < windows; ++window) ++updates.blocks[least_loaded(kWindowCost)].windows;
  std::for_each(small, patches.end(), deal_patch);

  for (int block = 0, first_window = 0; block < blocks; ++block) {
    BlockUpdates& own = updates.blocks[block];
    own.first_patch = static_cast<int>(updates.patches.size());
    own.patches = static_cast<int>(lists[block].size());
    own.first_window = std::exchange(first_window, first_window + own.windows);
    updates.patches.insert(updates.patches.end(), lists[block].begin(), lists[block].end());
    updates.most_patches = std::max(updates.most_patches, own.patches);
  }
  updates.longest = std::ranges::max(loads);
  return updates;
}

}  // namespace

/// The patches left over from whole rounds are cut smaller, if that evens the blocks out.
Updates deal_updates(std::span<const Patch> layers, int windows, int row_blocks, int most_blocks) {
  std::vector<Patch> large;
  for (const Patch& whole : layers)
    cut_into_patches(whole, whole.outputs > 1 && whole.inputs > 1 ? 2 : 1, large);
  std::ranges::stable_sort(large, std::greater(), patch_cost);
  const auto left_over = std::span(large).last(large.size() % most_blocks);
  std::vector<Patch> mixed(large.begin(), large.end() - std::ssize(left_over));
  for (const Patch& patch : left_over) cut_into_patches(patch, 1, mixed);
  return std::ranges::min({deal_in_turn(large, windows, row_blocks, most_blocks),
                           deal_in_turn(mixed, windows, row_blocks, most_blocks)},
                          {}, &Updates::longest);
}

}  // namespace sprintnn::cuda::ensemble
