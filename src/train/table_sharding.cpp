#include "train/table_sharding.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/environment.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

/// A spill costs one more message, so it may be far more common than a fault could be.
constexpr double kSpilledSteps = 1e-3;
constexpr Index kStepsPerTrafficWindow = 16;

/// What a rank may spend on a copy of one table's weights, or else on copies of its hot rows.
Index replica_bytes() {
  return static_cast<Index>(
      bytes_in_environment("SPRINTNN_REPLICA_BYTES").value_or(divergence::kReplicaBytes));
}

/// The tables have no names yet.
template <class Frequencies>
std::shared_ptr<TableShards> shard_large_tables(const Network& network, Index batch,
                                                const ChosenDevice& device, Frequencies frequencies_of) {
  auto shards = std::make_shared<TableShards>();
  const int ranks = device.ranks != nullptr ? device.ranks->size : 1;
  for (int index = 0; index < std::ssize(network.embeddings()); ++index) {
    const Embedding& embedding = network.embeddings()[index];
    const Index affordable = replica_bytes() / (embedding.width * Index{sizeof(float)});
    if (ranks == 1 || embedding.categories <= affordable) continue;
    // A GPU's share of the batch is a whole number of tiles.
    const Index share = round_up(ceil_div(batch, ranks), device.kind == ChosenDevice::Kind::cuda ? kTile : 1);
    const divergence::Exchange exchange{ranks, share, kSpilledSteps, affordable};
    shards->tables.push_back(
        {index, "", exchange, divergence::plan_shards(frequencies_of(embedding), exchange)});
  }
  return shards;
}

std::string describe_drift(const ShardedTable& table) {
  return fmt::format(
      "By step {}, the lookups of {} have left their calibration: a rank sent another more in {} than chance "
      "explains. The results stay right, but buffers may spill. Shuffling the rows prevents it",
      table.traffic.steps, table.name, count_of(table.window, "step"));
}

}  // namespace

std::shared_ptr<TableShards> shard_tables(const TrainingData& data, const MemberJob& job,
                                          const ChosenDevice& device,
                                          const std::function<void(const std::string&)>& on_note) {
  const RowOrder& rows = job.rows.training;
  const Table& source = data.table;
  auto shards = shard_large_tables(job.network, job.training.batch, device, [&](const Embedding& embedding) {
    std::vector<double> frequencies(embedding.categories);
    for (Index i = 0; i < rows.count; ++i) {
      if (const int code = embedding.code(source.value(rows[i], embedding.source)); code >= 0)
        ++frequencies[code];
    }
    return frequencies;
  });
  std::string sizes;
  for (ShardedTable& table : shards->tables) {
    table.name = embedded_column(source.header, source.roles, job.network.embeddings()[table.embedding]);
    // The bound is for draws, so a window must not meet the same rows twice.
    table.window = std::min(kStepsPerTrafficWindow, rows.count / job.training.batch);
    sizes +=
        fmt::format("{} {} {};", table.embedding, table.plan.replicated, fmt::join(table.plan.buffers, " "));
    if (on_note) on_note(describe_shards(table));
  }
  if (device.ranks != nullptr)
    require_same_on_ranks(*device.ranks, sizes, "shards", "give every rank the same SPRINTNN_REPLICA_BYTES");
  if (on_note) shards->on_drift = [on_note](const ShardedTable& table) { on_note(describe_drift(table)); };
  return shards;
}

std::shared_ptr<TableShards> preview_shards(const Network& network, Index batch, const ChosenDevice& device,
                                            std::span<const std::string> columns,
                                            std::span<const divergence::GatherSite> sites) {
  std::vector<const std::vector<double>*> known;
  for (const divergence::GatherSite& site : sites) {
    if (!site.frequencies.empty()) known.push_back(&site.frequencies);
  }
  auto shards = shard_large_tables(network, batch, device, [&](const Embedding& embedding) {
    return known.empty() ? std::vector<double>(embedding.categories, 1)
                         : *known.at(&embedding - network.embeddings().data());
  });
  for (ShardedTable& table : shards->tables)
    table.name = columns[table.embedding] + (known.empty() ? ", if its rows are equally frequent," : "");
  return shards;
}

std::string describe_shards(const ShardedTable& table) {
  return fmt::format(
      "The table of {} is sharded: each rank has copies of the {} most frequent of {} rows. The largest "
      "exchange buffer has {} slots for a rank's {} lookups, so that at most {:g}% of steps spill",
      table.name, table.plan.replicated, table.plan.owners.size(), table.plan.largest_buffer(),
      table.exchange.lookups, 100 * table.exchange.overflow);
}

std::string describe_traffic(const ShardedTable& table) {
  const ShardTraffic& traffic = table.traffic;
  return fmt::format(
      "Remote lookups of {}: at most {} for one buffer; {} of {} steps spilled, and {} of {} windows left "
      "the calibration",
      table.name, traffic.most_lookups, traffic.spilled_steps, traffic.steps, traffic.flagged_windows,
      traffic.windows);
}

}  // namespace sprintnn
