#pragma once

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda {

/// Calls `visit(index, table)` for the tables that fill some of the inputs from `first` to `end`.
__forceinline__ void for_tables_in(const Lookups& lookups, int first, int end, auto visit) {
#pragma unroll 1
  for (int index = first / lookups.widest; index < lookups.count && first < lookups.inputs; ++index) {
    const EmbeddingTable table = lookups.tables[index];
    if (table.first_input + table.width > first) visit(index, table);
    if (table.first_input + table.width >= end) return;
  }
}

/// Writes a table's share of a tile of inputs. `codes` are those of the lane's two rows. Its requests are
/// those of `TileRows::load`, but not through the read-only cache, as training changes the table.
__forceinline__ void look_up(Fragment& inputs, int tile, const EmbeddingTable& table, const int (&codes)[2]) {
  // An ensemble's tables lie in the flat state, where they may start at any float.
  const bool pairs = (table.first_input | table.width) % 2 == 0 &&
                     reinterpret_cast<Index>(table.state.weights) % sizeof(float2) == 0;
#pragma unroll
  for (int i = 0; i < Fragment::kValues; i += 2) {
    const int code = codes[Fragment::half(i)];
    const int column = tile * kTile + Fragment::column(i) - table.first_input;
    const auto is_real = [&](int at) { return code >= 0 && at >= 0 && at < table.width; };
    const float* const pair = table.state.weights + static_cast<Index>(code) * table.width + column;
    if (pairs && is_real(column)) {
      const float2 both = *reinterpret_cast<const float2*>(pair);
      inputs[i] = both.x;
      inputs[i + 1] = both.y;
    }
    if (!pairs && is_real(column)) inputs[i] = pair[0];
    if (!pairs && is_real(column + 1)) inputs[i + 1] = pair[1];
  }
}

/// Starts what `gather_embedded` reads of the rows' records on its way to the cache.
__forceinline__ void prefetch_embedded(const Job& job, const TileRows& rows, int tile, int columns) {
  const int skipped = job.lookups.inputs / kTile;
  if (tile >= skipped)
    rows.prefetch(job.samples, job.samples.floats, tile - skipped, columns - skipped * kTile);
  if (tile == 0) rows.prefetch(job.samples, job.samples.codes, 0, job.lookups.count);
}

/// A tile of a network's inputs: its embeddings' rows, and then the encoded features.
__forceinline__ Fragment gather_embedded(const Job& job, const TileRows& rows, int tile, int columns) {
  const int skipped = job.lookups.inputs / kTile;
  Fragment inputs{};
  if (tile >= skipped)
    inputs = rows.load(job.samples, job.samples.floats, tile - skipped, columns - skipped * kTile);
  for_tables_in(job.lookups, tile * kTile, (tile + 1) * kTile, [&](int index, const EmbeddingTable& table) {
    const auto code_of = [&](int source) {
      const int code = source < 0 ? -1 : __ldg(job.samples.codes + job.samples.row_start(source, 1) + index);
      return code >= 0 && table.places != nullptr ? table.places[code] : code;
    };
    look_up(inputs, tile, table, {code_of(rows.sources[0]), code_of(rows.sources[1])});
  });
  return inputs;
}

}  // namespace sprintnn::cuda
