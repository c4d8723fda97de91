// Divides a GPU among the members of an ensemble, and a member's step among its blocks. Pure host code.
#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/kernels/ensemble/arguments.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "step/dense_chain.hpp"

namespace sprintnn::cuda::ensemble {

/// kernels/ensemble/rows.cuh explains the members.
struct LayerPlaces {
  LayerLayout weights{};
  WarpCover cover = {};
  int input = 0;
  int delta = 0;
  int slopes = -1;
  int input_panel = 0;
  int delta_panel = 0;
};

struct Layout {
  DenseChain chain;
  Precision precision = Precision::fp32;
  int batch_tiles = 0;
  int row_tiles_each = 0;  ///< Of a block that has rows.
  int row_blocks = 0;
  int blocks = 0;  ///< Of a member.
  int wave = 0;    ///< The members in one launch.
  std::vector<LayerPlaces> layers = {};
  Index packed_bytes = 0;
  int panels = 0;
  int chunks = 0;
  /// Block after block.
  std::vector<Patch> patches = {};
  std::vector<int> first_patches = {};
  int most_patches = 0;  ///< Of one block.
  int ring_offset = 0;
  int slots = 0;
  int slot_bytes = 0;
  int state_offset = 0;
  int kept_quarters = 0;
  int spilled_quarters = 0;
  bool outgrows_cache = false;  ///< Whether a wave reads and writes more in a step than L2 holds.

  /// What each member takes of global memory.
  [[nodiscard]] Index published_bytes() const { return Index{panels} * chunks * kChunkBytes; }
  [[nodiscard]] Index spilled_bytes() const { return Index{blocks} * spilled_quarters * kQuarterBytes; }
  [[nodiscard]] int prediction_bytes() const { return ring_offset + slots * slot_bytes; }
  [[nodiscard]] int training_bytes() const { return state_offset + kept_quarters * kQuarterBytes; }
};

/// The ensemble path's offer: the quickest way to train that many members. Empty, for any number, unless the
/// graph trains a chain of dense layers that, with its batch, is small enough.
std::optional<Layout> lay_out(const KernelGraph& graph, int members, Precision precision,
                              const GpuProperties& gpu);

/// Whether both graphs train chains that differ in nothing but their dropout.
bool can_share_a_launch(const KernelGraph& left, const KernelGraph& right);

}  // namespace sprintnn::cuda::ensemble
