#include "train/gather_sites.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "train/internals.hpp"
#include "train/settings.hpp"

namespace sprintnn {
namespace {

constexpr Index kMostFollowedRequests = 1 << 20U;

/// Images may come without their labels, which change nothing in how they are gathered.
MemberJob job_for_gather(const Table& table, const TrainOptions& options) {
  if (!table.targets.empty()) return first_job(TrainingData(table, options), options);
  Table stand_in = table;
  stand_in.targets.push_back(
      {.name = "", .numbers = std::vector<double>(table.rows), .kind = TargetKind::numbers});
  TrainOptions regression = options;
  regression.task = Task::regress;
  return first_job(TrainingData(stand_in, regression), regression);
}

std::vector<unsigned> first_rows_read(const MemberJob& job, Index count) {
  RowOrder order = job.rows.training;
  if (order.count > job.training.batch)
    order.shuffle = {static_cast<unsigned>(order.count), random_key(job.schedule.seed, Stream::shuffle)};
  std::vector<unsigned> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = static_cast<unsigned>(order[i]);
  return rows;
}

}  // namespace

TrainingGather training_gather(const Dataset& data, const TrainOptions& options) {
  const Table& table = Internals::table(data);
  const MemberJob job = job_for_gather(table, options);
  const Index batch = job.training.batch;
  const divergence::RowLayout features{table.rows, table.features(), table.bytes.empty() ? 4 : 1};
  const Index batches = std::clamp<Index>(kMostFollowedRequests / requests_per_batch(features, batch), 1,
                                          job.rows.training.count / batch);
  const std::vector<unsigned> rows = first_rows_read(job, batches * batch);

  TrainingGather gather{.sites = {{"features", features, rows}},
                        .usage = {.batch = batch, .steps = job.schedule.steps}};
  if (!table.targets.empty()) {
    const int columns = static_cast<int>(table.targets.size());
    gather.sites.push_back({"targets", {table.rows, columns}, rows});
  }
  if (!table.weights.empty()) gather.sites.push_back({"row weights", {table.rows, 1}, rows});
  return gather;
}

}  // namespace sprintnn
