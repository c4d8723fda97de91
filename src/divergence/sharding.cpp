#include "divergence/sharding.hpp"

#include <algorithm>
#include <numeric>
#include <queue>

#include "core/random.hpp"
#include "divergence/cumulant.hpp"

namespace sprintnn::divergence {
namespace {

/// The rows from the most to the least frequent.
std::vector<unsigned> by_frequency(std::span<const double> frequencies) {
  std::vector<unsigned> order(frequencies.size());
  std::iota(order.begin(), order.end(), 0U);
  const auto unused =
      std::ranges::stable_partition(order, [&](unsigned row) { return frequencies[row] > 0; });
  std::sort(order.begin(), unused.begin(), [&](unsigned a, unsigned b) {
    return frequencies[a] != frequencies[b] ? frequencies[a] > frequencies[b] : a < b;
  });
  return order;
}

Cumulant lookups_in_shard(double share, const Exchange& exchange) {
  return sum_of_draws(Distribution({{0, 1 - share}, {1, share}}), exchange.lookups);
}

Index slots_for(const Cumulant& lookups, const Exchange& exchange) {
  const double buffers = static_cast<double>(exchange.ranks) * std::max(1, exchange.ranks - 1);
  return static_cast<Index>(threshold_of(lookups, exchange.overflow / buffers).level);
}

}  // namespace

Index ShardPlan::largest_buffer() const { return std::ranges::max(buffers); }

Index buffer_slots(double share, const Exchange& exchange) {
  return slots_for(lookups_in_shard(share, exchange), exchange);
}

ShardPlan plan_shards(std::span<const double> frequencies, const Exchange& exchange) {
  const double total = std::accumulate(frequencies.begin(), frequencies.end(), 0.0);
  ShardPlan plan{.owners = std::vector<int>(frequencies.size(), ShardPlan::kEveryRank),
                 .shares = std::vector<double>(exchange.ranks),
                 .buffers = {}};
  // Balancing frequency alone could leave most of the table's memory on a few ranks.
  const Index most_rows = ceil_div<Index>(std::ssize(frequencies) * 5, 4 * exchange.ranks);
  std::vector<Index> rows(exchange.ranks);
  using Load = std::pair<double, int>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> lightest;
  for (int rank = 0; rank < exchange.ranks; ++rank) lightest.emplace(0, rank);
  for (const unsigned row : by_frequency(frequencies)) {
    const double share = total > 0 ? frequencies[row] / total : 0;
    if (plan.replicated < exchange.most_replicated && share * static_cast<double>(exchange.lookups) > 1) {
      ++plan.replicated;
      continue;
    }
    const int rank = lightest.top().second;
    lightest.pop();
    plan.owners[row] = rank;
    plan.shares[rank] += share;
    if (++rows[rank] < most_rows) lightest.emplace(plan.shares[rank], rank);
  }
  for (const double share : plan.shares) plan.buffers.push_back(buffer_slots(share, exchange));
  return plan;
}

Index annealed_buffer_slots(std::span<const double> frequencies, const Exchange& exchange, int maps) {
  const double total = std::accumulate(frequencies.begin(), frequencies.end(), 0.0);
  std::vector<Cumulant> shards;
  for (int map = 0; map < maps; ++map) {
    const unsigned key = random_key(0, Stream::synthetic_data, map);
    std::vector<double> shares(exchange.ranks);
    for (unsigned row = 0; row < frequencies.size(); ++row)
      shares[random_bits(key, row) % shares.size()] += frequencies[row] / total;
    for (const double share : shares) shards.push_back(lookups_in_shard(share, exchange));
  }
  return slots_for(annealed(std::move(shards)), exchange);
}

}  // namespace sprintnn::divergence
