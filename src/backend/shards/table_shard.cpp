#include "backend/shards/table_shard.hpp"

#include <algorithm>

namespace sprintnn {

using divergence::ShardPlan;

void TableShard::Lane::fit(int width) {
  buffer.resize(1 + std::max<Index>(buffer.front(), slots));
  rows.resize(Index{buffer.front()} * width);
}

TableShard::TableShard(ShardedTable& table, int width, Ranks& ranks)
    : table_(table),
      width_(width),
      ranks_(ranks),
      watch_(table, ranks),
      rows_(table.plan, ranks),
      askers_(ranks.size),
      counts_(ranks.size),
      parcels_(ranks.size),
      hot_sums_(table.plan.replicated * (width + 1)) {
  const auto lane = [&](Index slots) {
    return Lane{slots, std::vector<int>(1 + slots), std::vector<float>(slots * width)};
  };
  for (const Index slots : table.plan.buffers) {
    asked_.push_back(lane(slots));
    served_.push_back(lane(table.plan.buffers[ranks.rank]));
  }
}

template <class Pick>
void TableShard::exchange(std::vector<Lane>& from, std::vector<Lane>& to, Pick pick) {
  for (int other = 0; other < ranks_.size; ++other) {
    parcels_[other] = {std::as_bytes(std::span(std::invoke(pick, from[other]))),
                       std::as_writable_bytes(std::span(std::invoke(pick, to[other])))};
  }
  ranks_.exchange(parcels_);
}

void TableShard::send_codes() {
  for (int owner = 0; owner < ranks_.size; ++owner) {
    counts_[owner] = asked_[owner].buffer.front() = static_cast<int>(askers_[owner].size());
    asked_[owner].fit(width_);
  }
  exchange(asked_, served_, &Lane::fixed);
  for (Lane& lane : served_) lane.fit(width_);
  // Both ends now know what did not fit, so this costs nothing between ranks that have no spill.
  exchange(asked_, served_, &Lane::spill);
}

void TableShard::fetch(std::span<const int> codes, const float* weights, int stride) {
  const auto stored = [&](int code) { return weights + Index{rows_.places()[code]} * stride; };
  fetched_.assign(codes.size() * width_, 0);
  hot_lookups_.clear();
  for (std::vector<int>& askers : askers_) askers.clear();
  for (Lane& lane : asked_) lane.buffer.resize(1);
  for (int lookup = 0; lookup < std::ssize(codes); ++lookup) {
    const int code = codes[lookup];
    if (code < 0) continue;
    if (const int owner = table_.plan.owners[code]; owner == ShardPlan::kEveryRank) {
      hot_lookups_.emplace_back(lookup, rows_.places()[code]);
      std::copy_n(stored(code), width_, &fetched_[Index{lookup} * width_]);
    } else {
      askers_[owner].push_back(lookup);
      asked_[owner].buffer.push_back(code);
    }
  }
  send_codes();
  for (Lane& lane : served_) {
    float* to = lane.rows.data();
    for (const int code : lane.codes()) to = std::copy_n(stored(code), width_, to);
  }
  exchange(served_, asked_, &Lane::rows);
  for (int owner = 0; owner < ranks_.size; ++owner) {
    for (Index slot = 0; slot < counts_[owner]; ++slot)
      std::copy_n(&asked_[owner].rows[slot * width_], width_,
                  &fetched_[Index{askers_[owner][slot]} * width_]);
  }
}

void TableShard::return_gradients(std::span<const float> own, RowGradients& stored) {
  watch_.record(counts_);
  const auto hot_sum = [&](Index place) { return &hot_sums_[place * (width_ + 1)]; };
  std::ranges::fill(hot_sums_, 0.0F);
  for (const auto& [lookup, place] : hot_lookups_) {
    float* const sum = hot_sum(place);
    for (int i = 0; i < width_; ++i) sum[i] += own[Index{lookup} * width_ + i];
    ++sum[width_];
  }
  ranks_.start_sum(hot_sums_);
  for (int owner = 0; owner < ranks_.size; ++owner) {
    float* to = asked_[owner].rows.data();
    for (const int lookup : askers_[owner]) to = std::copy_n(&own[Index{lookup} * width_], width_, to);
  }
  exchange(asked_, served_, &Lane::rows);
  ranks_.finish_sum(hot_sums_);

  stored.uses.clear();
  stored.deltas.clear();
  const auto use = [&](int place) { stored.uses.emplace_back(place, static_cast<int>(stored.uses.size())); };
  for (const Lane& lane : served_) {
    for (const int code : lane.codes()) use(rows_.places()[code]);
    stored.deltas.insert(stored.deltas.end(), lane.rows.begin(), lane.rows.end());
  }
  for (int place = 0; place < table_.plan.replicated; ++place) {
    if (hot_sum(place)[width_] == 0) continue;
    use(place);
    stored.deltas.insert(stored.deltas.end(), hot_sum(place), hot_sum(place) + width_);
  }
}

}  // namespace sprintnn
