#include "train/gather_sites.hpp"

#include "model/internals.hpp"
#include "train/category_statistics.hpp"
#include "train/settings.hpp"

namespace sprintnn {
namespace {

constexpr Index kMostFollowedRequests = 1 << 20U;

TrainingGather gather_for(const Table& table, const TrainOptions& options, bool with_targets) {
  const TrainingData data = with_inner_folds({table, options});
  const MemberJob job = first_job(data, options);
  const InputMap& map = data.inputs.map;
  Samples samples = data.samples();
  if (!with_targets) samples.targets = {};
  RowOrder order = job.rows.training;
  if (order.count > job.training.batch)
    order.shuffle = {static_cast<unsigned>(order.count), random_key(job.schedule.seed, Stream::shuffle)};
  const std::vector<unsigned> rows =
      first_rows(samples, map, order, kMostFollowedRequests, job.training.batch);

  TrainingGather gather{
      job.network,
      !samples.classes.empty(),
      {rows_site(samples, map, job.network.embeddings(), rows)},
      gather_usage(StepGraphs(job.network).shapes(), job.training.batch, job.schedule.steps)};
  for (const Embedding& embedding : job.network.embeddings()) {
    const std::string& column =
        gather.columns.emplace_back(embedded_column(table.header, table.roles, embedding));
    gather.sites.push_back(table_site("embedding of " + column, samples, map, embedding, rows));
  }
  if (job.network.grid() != nullptr)
    gather.points = divergence::sample_points(samples, map, order, job.training.batch);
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
