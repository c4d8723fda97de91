// The requests that our GPU kernels make to gather rows. This mirrors `TileRows` in
// backend/cuda/kernels/tile_routines.cuh, which the resident, streaming and tiled paths share, and `look_up`
// in kernels/embedding/look_up.cuh. bench/sectors.py compares it with a GPU's counters.
#pragma once

#include <functional>
#include <span>

#include "divergence/distribution.hpp"
#include "divergence/profile.hpp"

namespace sprintnn::divergence {

/// An array that starts on a sector.
struct RowLayout {
  Index rows = 0;
  int columns = 0;
  int element_bytes = 4;
  /// If not 0, a row is part of a record of this many elements, and starts at `offset` in it.
  int pitch = 0;
  int offset = 0;
  /// Only a copy reads such an array, so it has a time but no requests.
  bool column_major = false;

  /// Of the whole record, if there is one.
  [[nodiscard]] Index row_bytes() const { return Index{pitch != 0 ? pitch : columns} * element_bytes; }
  [[nodiscard]] Index sectors() const { return ceil_div(rows * row_bytes(), kSectorBytes); }
  [[nodiscard]] Index address(Index row, int column) const {
    return row * row_bytes() + Index{offset + column} * element_bytes;
  }
  /// Floats are loaded in pairs if the rows keep pairs aligned.
  [[nodiscard]] int access_width() const {
    return element_bytes == 4 && columns % 2 == 0 ? 8 : element_bytes;
  }
};

/// The same arrays as 4-byte values, interleaved in records that share no sector with part of another.
std::vector<RowLayout> as_records(std::vector<RowLayout> arrays);

/// A place in a batch whose row needs no load.
constexpr unsigned kNoRow = ~0U;

/// A request takes eight columns of eight rows of one array, with four lanes to a row.
void for_each_request(std::span<const RowLayout> arrays, std::span<const unsigned> batch,
                      const std::function<void(const Footprint&)>& visit);

Index requests_per_batch(std::span<const RowLayout> arrays, Index batch);

/// The sectors that one drawn row costs on its own. A request never touches more sectors than its rows would
/// apart, so their sum bounds a batch. Row i is drawn with weight `frequencies[i]`, or evenly if there are
/// none.
Distribution row_cost(std::span<const RowLayout> arrays, std::span<const double> frequencies);

}  // namespace sprintnn::divergence
