// What the host and the kernels on feature maps agree on. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/tiled/arguments.hpp"

namespace sprintnn::cuda::conv {

/// A line is one value of a pack of pictures: eight in bfloat16, or four in float32.
constexpr int kLineBytes = 16;

/// The lines that a column of a tile fills, whether its 16 values are pictures or weights.
constexpr int lines_in_tile(bool bf16) { return bf16 ? 2 : 4; }

/// Packed weights, for a product that sums `runs` runs of `terms` terms into each of `channels` channels.
/// Places are counted in values, and the padding stays zero.
struct FilterLayout {
  int runs;
  int terms;
  int channels;

  /// Terms go along the window's rows, channel fastest, as the maps do.
  static constexpr FilterLayout forward(int channels, int taps, int filters) {
    return {1, taps * channels, filters};
  }
  /// A run for each tap.
  static constexpr FilterLayout backward(int channels, int taps, int filters) {
    return {taps, filters, channels};
  }

  [[nodiscard]] constexpr int float_pitch() const { return round_up(channels, 8); }

  [[nodiscard]] constexpr Index bytes(bool bf16) const {
    return bf16 ? Index{2} * runs * round_up(terms, kTile) * round_up(channels, kTile)
                : Index{4} * runs * terms * float_pitch();
  }
  /// The forward weights are followed by their biases, in float32.
  [[nodiscard]] constexpr Index bytes_with_biases(bool bf16) const {
    return bytes(bf16) + Index{4} * round_up(channels, kTile);
  }

  /// Of eight channels the even ones come first, so that two threads with four each store whole sectors.
  [[nodiscard]] constexpr Index float_place(int run, int term, int channel) const {
    return (Index{run} * terms + term) * float_pitch() +
           (channel / 8 * 8 + channel % 2 * 4 + channel % 8 / 2);
  }

  /// The reverse: which channel is value `i` of a term's line `quad`.
  static constexpr int float_channel(int quad, int i) { return quad / 2 * 8 + quad % 2 + 2 * i; }

  /// In tiles as the tensor cores take their left factor. Lane t of each four has terms t, t + 4, t + 8 and
  /// t + 12, so that the four read neighbouring lines.
  [[nodiscard]] constexpr Index bf16_place(int run, int term, int channel) const {
    const Index tile = (Index{channel / kTile} * runs + run) * tiles_in(terms) + term / kTile;
    const int lane = channel % 8 * 4 + term % 4;
    return tile * kTileArea + (8 * lane + term / 8 % 2 * 4 + channel / 8 % 2 * 2 + term / 4 % 2);
  }
};

/// The shared memory through which a staged convolution's operands pass.
constexpr int kStagingLines = 80 * 1024 / kLineBytes;
/// It must hold a stage that is in use and two that are on their way. Warpgroups have two in use.
constexpr int most_stage_lines(bool by_warpgroups) { return kStagingLines / (by_warpgroups ? 4 : 3); }
/// Each tap of a staged window has a bit in a word.
constexpr int kMostStagedTaps = 31;

/// A stage of a convolution has `terms` terms for some tiles of channels, and then for some tiles of sites.
/// Such a tile is 16 pictures: two sites in bfloat16, or four in float32.
struct ProductStage {
  bool bf16;
  int channel_tiles;
  int site_tiles;
  int terms;

  [[nodiscard]] constexpr int sites() const { return site_tiles * lines_in_tile(bf16); }
  [[nodiscard]] constexpr int weight_lines() const { return channel_tiles * terms * lines_in_tile(bf16); }
  /// In float32 a warp reads one term of four sites at once, which an odd pitch puts in different banks.
  [[nodiscard]] constexpr int site_pitch() const { return bf16 ? terms : terms + 1; }
  [[nodiscard]] constexpr int lines() const { return weight_lines() + sites() * site_pitch(); }
};

constexpr int kMostChainTensors = 32;
/// A chain's shared memory starts with the job. The scratch of its gradients, if it has any, follows.
constexpr int kChainJobBytes = round_up(static_cast<int>(sizeof(Job)), 128);

struct ChainArguments {
  const Job* job;
  const char* packed_weights;
  int step;
  int row_tiles;
  int first_task;  ///< In the plan.
  int team;
  /// Those of the chain's tensors that are in global memory.
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): shared with device code.
  tiled::StoredTensor tensors[kMostChainTensors];
};

}  // namespace sprintnn::cuda::conv
