// Turns the kernels that work row by row into the ensemble kernel's instructions. Pure host code.
#pragma once

#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/kernels/ensemble/arguments.hpp"
#include "step/kernel_graph.hpp"

namespace sprintnn::cuda::ensemble {

/// The sums that a warp's registers hold.
constexpr int kMostWarpTiles = 8;

struct RowPass {
  std::vector<Instruction> instructions;
  GatheredInputs inputs{};
  PeriodicLayer periodic{};
  LossFunction loss = Loss::squared;
  /// The activation that `UnaryFunction::Kind::expression` stands for, and the definitions of that and the
  /// loss.
  UnaryFunction expression = {};
  std::string definitions = {};
  int loss_instruction = 0;
  int input_delta_tiles = 0;
  /// For each layer, all its weights as one patch, which is still to be cut among the blocks and their warps.
  /// A periodic layer's is empty.
  std::vector<Patch> layers;
  Index packed_bytes = 0;
  int panels = 0;
  int slot_bytes = 0;
  /// The tensors lie in shared memory from `tensor_offset` to `tensor_end`, after the instructions.
  int tensor_offset = 0;
  Index tensor_end = 0;
};

/// Why there are no instructions for a training step, as the end of a sentence. Empty if there are.
std::string missing_routine(const KernelGraph& graph);

/// For a block that takes `row_tiles` tiles of rows. Empty if a product's sums would outgrow the registers.
std::optional<RowPass> row_pass_for(const KernelGraph& graph, int row_tiles, Precision precision);

/// How a block's warps share a product that is `columns` tiles wide. The width is rounded up to a power of
/// two, so that one kernel serves them all.
constexpr WarpCover cover_for(int row_tiles, int columns, Precision precision) {
  return cover_patch(row_tiles, static_cast<int>(std::bit_ceil(static_cast<unsigned>(columns))),
                     precision == Precision::fp32);
}

}  // namespace sprintnn::cuda::ensemble
