// Divides a GPU among the members of an ensemble, and a block's shared memory among its uses. Pure host code.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "backend/cuda/paths/ensemble/row_pass.hpp"
#include "backend/cuda/paths/ensemble/updates.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace sprintnn::cuda::ensemble {

/// The tiles of rows that a block may take. With more, a launch would have so many members that what they
/// publish would outgrow the cache.
inline constexpr std::array kRowTileChoices{1, 2, 4};

struct MemberLayout {
  RowPass rows;
  Updates updates;
  MemberPlan plan{};
};

struct Layout {
  Precision precision = Precision::fp32;
  Optimizer optimizer = Optimizer::sgd;
  int row_tiles_each = 0;  ///< Of a block that has rows.
  int row_blocks = 0;
  int chunks = 0;
  int wave = 0;  ///< The members in one launch.
  std::vector<MemberLayout> members = {};
  // The most that any member needs.
  int blocks = 0;
  int panels = 0;
  int spilled_quarters = 0;
  int prediction_bytes = 0;
  int training_bytes = 0;
  /// Whether a wave reads and writes more in a step than L2 holds, on a GPU whose copies can say so.
  bool outgrows_cache = false;

  /// What each member of a wave takes of global memory.
  [[nodiscard]] Index published_bytes() const { return Index{panels} * chunks * kChunkBytes; }
  [[nodiscard]] Index spilled_bytes() const { return Index{blocks} * spilled_quarters * kQuarterBytes; }
};

/// Why the ensemble kernel does not take this training step, as the end of a sentence. Empty if it does, and
/// then it does so beside any others that `can_share_a_launch` with it.
std::string objection_to(const KernelGraph& graph, Precision precision, const GpuProperties& gpu);

/// Whether both steps have one batch size, loss and optimiser, and the same inputs and outputs.
bool can_share_a_launch(const KernelGraph& left, const KernelGraph& right);

/// The quickest way to train these members. Throws `std::logic_error` if there is an objection to one, or if
/// they cannot share a launch.
Layout lay_out(std::span<const KernelGraph> members, Precision precision, const GpuProperties& gpu);

}  // namespace sprintnn::cuda::ensemble
