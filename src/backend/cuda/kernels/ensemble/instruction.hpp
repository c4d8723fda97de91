// One kernel of a member's step, as the ensemble kernel reads it at run time. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/warp_cover.hpp"

namespace sprintnn::cuda::ensemble {

/// step/operations.hpp says what each computes. A prediction stores its outputs in place of the loss.
enum class Routine {
  dense,
  dense_backward,
  loss,
  add,
  multiply,
  activate,
  copy_columns,
  normalize,
  normalize_backward,
  periodic,
  periodic_backward
};

constexpr bool is_product(Routine routine) { return routine < Routine::loss; }
constexpr bool is_transform(Routine routine) { return routine > Routine::loss; }

enum class Destination {
  stored,   ///< Shared memory, in the form that products read. In bf16 that rounds the values.
  outputs,  ///< Shared memory, as fragments.
  tables    ///< Global memory, as fragments, for the updates of the embeddings.
};

/// Tensors are offsets in shared memory, and are negative if absent.
struct alignas(16) Instruction {
  /// A kernel that is compiled for one network has a struct for each instruction, with these as constants.
  static constexpr bool kFixed = false;

  Routine routine = Routine::dense;
  int function = 0;  ///< The number of a `UnaryFunction::Kind` or of a `Loss`.
  int cover = 0;     ///< A product's `cover_number`.
  Destination destination = Destination::stored;

  int first = -1;
  int first_columns = 0;
  int result = -1;
  int columns = 0;

  int panel = -1;   ///< Where the result is published for the owners of the weights.
  int second = -1;  ///< As wide as the result.
  int slopes = -1;
  int slopes_are_bits = 0;  ///< A ReLU's slope takes one bit, which stands for `gate`.

  int weights = 0;     ///< The offset of a product's packed tiles. Its biases end there.
  int slot_terms = 0;  ///< The tiles of terms that one slot of the ring takes.
  int stream = 0;      ///< Picks the dropout mask.
  float dropout = 0;

  float gate = 1;
  float first_argument = 0;  ///< Of the activation.
  float second_argument = 0;
  /// A copy takes `count` columns from `from` in the first tensor to `to`, and the others from the second.
  int from = 0;
  int to = 0;
  int count = 0;
};

constexpr int cover_number(const WarpCover& cover) {
  return (cover.warps_down * 16 + cover.down) * 16 + cover.across;
}

constexpr WarpCover cover_numbered(int number) { return {number / 256, number / 16 % 16, number % 16}; }

}  // namespace sprintnn::cuda::ensemble
