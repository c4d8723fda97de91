// Blocked Gauss-Jordan elimination as steps, and as a graph for the planner.
//
// Each row in turn takes its pivot from the columns not yet used, and is eliminated from all other rows. No
// column moves until the result is stored. A panel of rows is eliminated among itself first, and then from
// each other block of rows by one matrix product.
#pragma once

#include <vector>

#include "plan/plan.hpp"

namespace sprintnn {

struct InversionStep {
  enum class Kind {
    load,    ///< Copies `rows` in, and sums their sizes by column.
    weigh,   ///< Adds up those sums, into each column's weight as a pivot.
    panel,   ///< Eliminates `rows` among themselves, and leaves a packed copy in `buffer`.
    update,  ///< Eliminates the `panel` in `buffer` from `rows`.
    store    ///< Puts `rows` in their places in the inverse, and sums their sizes by column.
  };

  Kind kind = Kind::load;
  Range rows = {};  ///< These ranges count rows, not tiles.
  Range panel = {};
  int buffer = 0;
};

/// The panel in use, the next one, and the last, which a slow worker may still be reading.
constexpr int kPanelBuffers = 3;

struct InversionShape {
  Index size = 0;
  Index block_rows = 0;
  Index panel_rows = 0;  ///< A multiple of `block_rows`.
  /// The most that a load, an update or a store takes: a multiple of `block_rows`, or the size.
  Index step_rows = block_rows;

  [[nodiscard]] Index blocks() const { return ceil_div(size, block_rows); }
  bool operator==(const InversionShape&) const = default;
};

/// In an order that one worker could follow. It looks ahead: the next panel's rows are updated first, so that
/// one worker eliminates them while the others update the rest.
std::vector<InversionStep> inversion_steps(const InversionShape& shape);

/// Kernel i, and so task i, is step i. A step is never divided, so each tensor is declared as one tile, and a
/// kernel's depth carries its cost.
KernelGraph inversion_graph(const InversionShape& shape, const std::vector<InversionStep>& steps);

}  // namespace sprintnn
