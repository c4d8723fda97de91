// One rank's part of a sharded table, and the exchanges that bring it the others' rows and take back their
// gradients.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "backend/shards/shard_rows.hpp"
#include "backend/shards/traffic_watch.hpp"

namespace sprintnn {

/// The gradients of a step's lookups, before they are summed for each row of the table.
struct RowGradients {
  /// A row of the table, and the row of `deltas` that is one term of its gradient.
  std::vector<std::pair<int, int>> uses;
  std::vector<float> deltas;
};

/// For a table in host memory. The caller stores the rows.
class TableShard {
 public:
  TableShard(ShardedTable& table, int width, Ranks& ranks);

  [[nodiscard]] const ShardRows& rows() const { return rows_; }

  /// Every rank must call the rest together. This gets the row of each of `codes`, and zeros for -1.
  void fetch(std::span<const int> codes, const float* weights, int stride);
  [[nodiscard]] const float* fetched(Index lookup) const { return &fetched_[lookup * width_]; }

  /// From the gradients of the rows last fetched to those of the stored rows, in the order of the batch.
  void return_gradients(std::span<const float> own, RowGradients& stored);

  /// As `TrafficWatch::review`. The watch sees the lookups whose gradients were returned.
  bool review_traffic() { return watch_.review(); }
  [[nodiscard]] const ShardedTable& table() const { return table_; }

 private:
  /// The lookups that go one way between two ranks. The buffer holds their count and then their codes.
  struct Lane {
    Index slots = 0;
    std::vector<int> buffer;
    std::vector<float> rows;

    [[nodiscard]] std::span<const int> codes() const { return std::span(buffer).subspan(1, buffer.front()); }
    /// Always sent whole, so that the receiver need not ask for its length.
    [[nodiscard]] std::span<int> fixed() { return std::span(buffer).first(1 + slots); }
    [[nodiscard]] std::span<int> spill() { return std::span(buffer).subspan(1 + slots); }
    void fit(int width);
  };

  void send_codes();
  template <class Pick>
  void exchange(std::vector<Lane>& from, std::vector<Lane>& to, Pick pick);

  ShardedTable& table_;
  int width_;
  Ranks& ranks_;
  TrafficWatch watch_;
  ShardRows rows_;
  /// By the other rank, which may be this one.
  std::vector<Lane> asked_;
  std::vector<Lane> served_;
  std::vector<std::vector<int>> askers_;  ///< The lookup behind each code of `asked_`.
  std::vector<Index> counts_;
  std::vector<Parcel> parcels_;
  std::vector<std::pair<int, int>> hot_lookups_;  ///< With their places.
  /// For each hot row, its gradient and then its uses, since a row that none has used must stay as it is.
  std::vector<float> hot_sums_;
  std::vector<float> fetched_;
};

}  // namespace sprintnn
