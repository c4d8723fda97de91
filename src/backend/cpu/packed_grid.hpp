#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/tile_matrix.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cpu {

/// A hash grid's table and its moments. Each level starts a line of 16 values, so threads that update
/// different levels share none.
class PackedGrid {
 public:
  PackedGrid(GridShape shape, bool training);

  /// Both use the flat layout, which the table starts.
  void write(State part, std::span<const float> values);
  void read(State part, std::span<float> values) const;

  void encode(TileView points, Index rows, TileView outputs) const;
  /// Sets `result` to the gradient by the points.
  void backward(TileView points, TileView deltas, Index rows, TileView result) const;

  /// One level's part of the table, and of its gradient.
  struct Level {
    std::array<float*, kStateParts> state;
    float* gradient;
    /// Whether each line of the gradient has been added to.
    std::span<std::uint8_t> used_lines;
  };

  /// Adds up each level's gradient, in the order of the rows. `use` leaves it and its marks 0 again.
  void sum_gradients(Range levels, TileView points, TileView deltas, Index rows,
                     const std::function<void(const Level&)>& use);

 private:
  [[nodiscard]] float* start_of(const TileMatrix& table, int level) const {
    return table.view().data + starts_[level];
  }

  GridShape shape_;
  std::vector<Index> starts_;
  std::array<TileMatrix, kStateParts> state_;
  TileMatrix gradient_;
  std::vector<std::uint8_t> used_lines_;
};

}  // namespace sprintnn::cpu
