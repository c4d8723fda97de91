#pragma once

#include <algorithm>

#include "backend/cpu/tile_kernels.hpp"

namespace sprintnn::cpu {

/// The part of the batch that one task of a row kernel works on: some tiles of rows, and some panels of its
/// result's columns. Rows and tiles count from the task's first.
class TaskRows {
 public:
  TaskRows(const StepContext& context, const Box& box)
      : context_(context),
        first_tile_(box[0].first),
        rows_(static_cast<int>(std::min(box[0].end() * kTile, context.rows) - first_tile_ * kTile)),
        tiles_(tiles_in(rows_)),
        panels_(box[1]) {}

 protected:
  [[nodiscard]] Index position(int row) const { return context_.first + first_tile_ * kTile + row; }
  [[nodiscard]] Index source(int row) const { return context_.order[position(row)]; }

  [[nodiscard]] TileView stored_view(TensorId id) const {
    return id == kNoTensor || context_.plan->is_recomputed(id) ? TileView{} : view(id);
  }

  [[nodiscard]] bool is_shared(TensorId id) const { return !context_.tensors[id].task_local; }
  [[nodiscard]] int columns(TensorId id) const { return context_.tensors[id].columns; }

  [[nodiscard]] TileView view(TensorId id) const {
    const PlacedTensor& tensor = context_.tensors[id];
    return tensor.view.from_row_tile(tensor.task_local ? 0 : first_tile_);
  }

  template <class Visit>
  void for_each_tile(Visit visit) const {
    for (auto column = static_cast<int>(panels_.first); column < panels_.end(); ++column) {
      for (int row = 0; row < tiles_; ++row) visit(row, column);
    }
  }

  const StepContext& context_;
  Index first_tile_;
  int rows_;
  int tiles_;
  Range panels_;
};

}  // namespace sprintnn::cpu
