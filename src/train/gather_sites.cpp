#include "train/gather_sites.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "core/text.hpp"
#include "train/internals.hpp"
#include "train/settings.hpp"

namespace sprintnn {
namespace {

constexpr Index kMostFollowedRequests = 1 << 20U;

std::vector<unsigned> first_rows_read(const MemberJob& job, Index count) {
  RowOrder order = job.rows.training;
  if (order.count > job.training.batch)
    order.shuffle = {static_cast<unsigned>(order.count), random_key(job.schedule.seed, Stream::shuffle)};
  std::vector<unsigned> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = static_cast<unsigned>(order[i]);
  return rows;
}

/// A GPU gathers the table's own rows, or else the inputs that the host has encoded for it.
divergence::RowLayout input_rows(const Table& table, const InputMap& map) {
  return {table.rows, map.inputs(), map.is_plain() && !table.bytes.empty() ? 1 : 4};
}

divergence::GatherSite embedding_site(const Table& table, const Embedding& embedding,
                                      const std::vector<unsigned>& rows) {
  divergence::GatherSite site{
      "embedding of " + in_quotes(table.header.name(table.roles.features[embedding.source])),
      {embedding.categories, embedding.width},
      {},
      std::vector<double>(embedding.categories)};
  const auto code_in = [&](Index row) { return embedding.code(table.value(row, embedding.source)); };
  for (Index row = 0; row < table.rows; ++row) {
    if (const int code = code_in(row); code >= 0) ++site.frequencies[code];
  }
  for (const unsigned row : rows) site.draws.push_back(code_in(row) >= 0 ? code_in(row) : divergence::kNoRow);
  return site;
}

TrainingGather gather_for(const Table& table, const TrainOptions& options, bool with_targets) {
  const TrainingData data(table, options);
  const MemberJob job = first_job(data, options);
  const Index batch = job.training.batch;
  const divergence::RowLayout inputs = input_rows(table, data.inputs.map);
  Index requests = requests_per_batch(inputs, batch);
  for (const Embedding& embedding : data.inputs.embeddings)
    requests += divergence::requests_per_batch({embedding.categories, embedding.width}, batch);
  const Index batches =
      std::clamp<Index>(kMostFollowedRequests / requests, 1, job.rows.training.count / batch);
  const std::vector<unsigned> rows = first_rows_read(job, batches * batch);

  TrainingGather gather{.sites = {{"features", inputs, rows}},
                        .usage = {.batch = batch, .steps = job.schedule.steps}};
  for (const Embedding& embedding : data.inputs.embeddings)
    gather.sites.push_back(embedding_site(table, embedding, rows));
  if (with_targets)
    gather.sites.push_back({"targets", {table.rows, static_cast<int>(table.targets.size())}, rows});
  if (!data.weights.empty()) gather.sites.push_back({"row weights", {table.rows, 1}, rows});
  return gather;
}

}  // namespace

TrainingGather training_gather(const Dataset& data, const TrainOptions& options) {
  const Table& table = Internals::table(data);
  if (!table.targets.empty()) return gather_for(table, options, true);
  // Images may come without their labels, which change nothing in how they are gathered.
  Table stand_in = table;
  stand_in.targets.push_back(
      {.name = "", .numbers = std::vector<double>(table.rows), .kind = TargetKind::numbers});
  TrainOptions regression = options;
  regression.task = Task::regress;
  return gather_for(stand_in, regression, false);
}

}  // namespace sprintnn
