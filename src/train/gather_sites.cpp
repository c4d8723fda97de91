#include "train/gather_sites.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "train/internals.hpp"
#include "train/settings.hpp"

namespace sprintnn {
namespace {

constexpr Index kMostFollowedRequests = 1 << 20U;

/// Images may come without their labels, which change nothing in how they are gathered.
Settings settings_for_gather(const Table& table, const TrainOptions& options) {
  if (!table.targets.empty()) return settle(options, table);
  Table stand_in;
  stand_in.rows = table.rows;
  stand_in.targets.push_back({.name = "", .kind = TargetKind::numbers});
  TrainOptions regression = options;
  regression.task = Task::regress;
  return settle(regression, stand_in);
}

std::vector<unsigned> first_rows_read(const Table& table, const Settings& settings, Index count) {
  RowOrder order{.count = settings.training_rows};
  const auto seed = settings.schedule.seed;
  if (settings.validation_rows > 0)
    order.split = {static_cast<unsigned>(table.rows), random_key(seed, Stream::validation_split)};
  if (order.count > settings.training.batch)
    order.shuffle = {static_cast<unsigned>(order.count), random_key(seed, Stream::shuffle)};
  std::vector<unsigned> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = static_cast<unsigned>(order[i]);
  return rows;
}

}  // namespace

TrainingGather training_gather(const Dataset& data, const TrainOptions& options) {
  const Table& table = Internals::table(data);
  const Settings settings = settings_for_gather(table, options);
  const Index batch = settings.training.batch;
  const divergence::RowLayout features{table.rows, table.features(), table.bytes.empty() ? 4 : 1};
  const Index batches = std::clamp<Index>(kMostFollowedRequests / requests_per_batch(features, batch), 1,
                                          settings.training_rows / batch);
  const std::vector<unsigned> rows = first_rows_read(table, settings, batches * batch);

  TrainingGather gather{.sites = {{"features", features, rows}},
                        .usage = {.batch = batch, .steps = settings.schedule.steps}};
  if (!table.targets.empty()) {
    const int columns = settings.task == Task::classify ? 1 : static_cast<int>(table.targets.size());
    gather.sites.push_back({"targets", {table.rows, columns}, rows});
  }
  if (!table.weights.empty()) gather.sites.push_back({"row weights", {table.rows, 1}, rows});
  return gather;
}

}  // namespace sprintnn
