#include "train/importance.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "data/scaling.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kMostScoredMembers = 5;
constexpr Index kMostShuffledRows = 1000;

std::vector<double> importance_to(const TrainingData& data, const TrainedMember& member) {
  const Table& table = data.table;
  const int width = table.features();
  RowOrder rows = member.job.rows.held_out.count > 0 ? member.job.rows.held_out : member.job.rows.training;
  rows.shuffle = {static_cast<unsigned>(rows.count), 1};
  rows.count = std::min(rows.count, kMostShuffledRows);
  std::vector<float> values(rows.count * width);
  const auto fill = [&](int feature, const Permutation& order) {
    for (Index i = 0; i < rows.count; ++i)
      values[i * width + feature] = table.value(rows[order(static_cast<unsigned>(i))], feature);
  };
  for (int feature = 0; feature < width; ++feature) fill(feature, {});

  const auto engine = make_engine({member.job.network, data.inputs.map}, ChosenDevice());
  engine->write(State::weights, member.result.parameters);
  const auto error = [&] {
    engine->bind({.rows = rows.count, .floats = values});
    engine->predict({.count = rows.count});
    return error_of(measure(data.targets, table, data.encoded,
                            decode_rows(data.targets, rows, engine->outputs()), Figures::means_only));
  };
  const double unshuffled = error();
  std::vector<double> growth;
  for (int feature = 0; feature < width; ++feature) {
    fill(feature, {static_cast<unsigned>(rows.count), 2});
    growth.push_back(error() - unshuffled);
    fill(feature, {});
  }
  return growth;
}

}  // namespace

std::vector<double> permutation_importance(const TrainingData& data, std::span<const TrainedMember> members,
                                           int threads) {
  constexpr int kMostFeatures = 500;
  if (data.table.features() > kMostFeatures || holds_pictures(data.table)) return {};
  std::vector<std::vector<double>> each(std::min(members.size(), kMostScoredMembers));
  run_jobs(each.size(), threads, [&](std::size_t i) { each[i] = importance_to(data, members[i]); });
  std::vector<double> mean(data.table.features());
  for (const std::vector<double>& growth : each) {
    for (std::size_t feature = 0; feature < mean.size(); ++feature)
      mean[feature] += growth[feature] / static_cast<double>(each.size());
  }
  return mean;
}

}  // namespace sprintnn
