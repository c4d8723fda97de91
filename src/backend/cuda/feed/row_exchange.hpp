// Brings a GPU the rows of a sharded table that other ranks own. Every rank has all the data, and so it knows
// what the others will look up: only the rows travel, and no codes.
#pragma once

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/runtime/transport.hpp"
#include "backend/shards/shard_rows.hpp"
#include "backend/shards/traffic_watch.hpp"

namespace sprintnn::cuda {

class RowExchange {
 public:
  /// `route` is the kernel `route_rows`.
  RowExchange(const Gpu& gpu, Handle route, ShardedTable& table, int width, Ranks& ranks);

  [[nodiscard]] const ShardRows& rows() const { return rows_; }

  /// `lookups` has each rank's codes, of which -1 is none. The weights must have room for this rank's after
  /// the stored rows. Every rank must call it together.
  void fetch(std::span<const std::span<const int>> lookups, const EmbeddingTable& table,
             Transport& transport);

  /// Shows the last fetch to the traffic's watch.
  void record_traffic() { watch_.record(counts_); }
  /// As `TrafficWatch::review`.
  bool review_traffic() { return watch_.review(); }
  [[nodiscard]] const ShardedTable& table() const { return table_; }

 private:
  const Gpu& gpu_;
  Handle route_;
  ShardedTable& table_;
  Ranks& ranks_;
  ShardRows rows_;
  TrafficWatch watch_;
  /// This rank's lookups in each shard.
  std::vector<Index> counts_;
  Buffer list_{gpu_};
  /// It starts with the slots that the analysis gives, and grows in a step that spills.
  Buffer outgoing_;
};

}  // namespace sprintnn::cuda
