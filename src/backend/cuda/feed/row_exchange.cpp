#include "backend/cuda/feed/row_exchange.hpp"

#include <algorithm>

namespace sprintnn::cuda {

RowExchange::RowExchange(const Gpu& gpu, Handle route, ShardedTable& table, int width, Ranks& ranks)
    : gpu_(gpu),
      route_(route),
      table_(table),
      ranks_(ranks),
      rows_(table.plan, ranks),
      watch_(table, ranks),
      outgoing_(gpu, (ranks.size - 1) * table.plan.buffers[ranks.rank] * width * sizeof(float)) {}

void RowExchange::fetch(std::span<const std::span<const int>> lookups, const EmbeddingTable& table,
                        Transport& transport) {
  const auto owner_of = [&](int code) {
    return code < 0 ? divergence::ShardPlan::kEveryRank : table_.plan.owners[code];
  };
  std::vector<int> list;
  std::vector<Index> served_starts{0};
  for (int asker = 0; asker < ranks_.size; ++asker) {
    for (const int code : lookups[asker]) {
      if (asker != ranks_.rank && owner_of(code) == ranks_.rank) list.push_back(rows_.places()[code]);
    }
    served_starts.push_back(std::ssize(list));
  }
  const Index served = served_starts.back();
  std::vector<std::vector<int>> asked(ranks_.size);
  for (const int code : lookups[ranks_.rank]) {
    if (const int owner = owner_of(code); owner >= 0) asked[owner].push_back(code);
  }
  counts_.resize(asked.size());
  std::ranges::transform(asked, counts_.begin(),
                         [](const std::vector<int>& codes) { return std::ssize(codes); });
  asked[ranks_.rank].clear();

  outgoing_.reserve(served * table.width * sizeof(float));
  const auto rows_at = [&](float* array, Index first, Index count) {
    return std::as_writable_bytes(std::span(array + first * table.width, count * table.width));
  };
  std::vector<Parcel> parcels;
  for (int other = 0; other < ranks_.size; ++other) {
    parcels.push_back({rows_at(outgoing_.as<float>(), served_starts[other],
                               served_starts[other + 1] - served_starts[other]),
                       rows_at(table.state.weights, table.stored_rows + std::ssize(list) - served,
                               std::ssize(asked[other]))});
    list.insert(list.end(), asked[other].begin(), asked[other].end());
  }
  const Index arriving = std::ssize(list) - served;
  if (!list.empty()) {
    gpu_.launch(route_, Grid::covering(std::max(served * table.width, arriving)), table,
                list_.upload<int>(list), served, arriving, outgoing_.as<float>());
  }
  transport.exchange(parcels);
}

}  // namespace sprintnn::cuda
