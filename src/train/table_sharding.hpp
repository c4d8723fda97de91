// Chooses the embedding tables that are too large for every rank to hold, and calibrates their shards.
#pragma once

#include <memory>
#include <string>

#include "backend/shards/sharded_table.hpp"
#include "divergence/mapping.hpp"
#include "train/member.hpp"

namespace sprintnn {

/// From the frequencies of the codes in the job's training rows. Every rank must call it together. The
/// result tells `on_note`, which may be empty, of its tables and of any drift.
std::shared_ptr<TableShards> shard_tables(const TrainingData& data, const MemberJob& job,
                                          const ChosenDevice& device,
                                          const std::function<void(const std::string&)>& on_note);

/// For a plan that is not run. `columns` names the embeddings. The `sites` that have frequencies are theirs;
/// without any, all of a table's codes count as equally frequent.
std::shared_ptr<TableShards> preview_shards(const Network& network, Index batch, const ChosenDevice& device,
                                            std::span<const std::string> columns,
                                            std::span<const divergence::GatherSite> sites);

std::string describe_shards(const ShardedTable& table);
std::string describe_traffic(const ShardedTable& table);

}  // namespace sprintnn
