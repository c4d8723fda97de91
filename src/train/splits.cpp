#include "train/splits.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/fail.hpp"
#include "model/category_signal.hpp"
#include "model/conformity.hpp"
#include "model/internals.hpp"
#include "train/settings.hpp"

namespace sprintnn {
namespace {

/// With fewer folds a member would miss too many rows, and with more it would be scored on too few.
constexpr int kFewestFolds = 5;
constexpr int kMostFolds = 10;
constexpr Index kFewestRowsToFold = 50;
/// On fewer, the best epoch would be chosen by chance.
constexpr Index kFewestToChooseEpoch = 200;

Index shared_held_out_rows(const TrainOptions& options, Index rows) {
  if (!options.validation) return rows < 200 ? 0 : std::min<Index>(rows / 10, 2000);
  if (*options.validation == 0) return 0;
  if (rows < 2) fail<DataError>("one row cannot be split for validation; use --validation 0");
  return std::clamp<Index>(std::llround(*options.validation * static_cast<double>(rows)), 1, rows - 1);
}

Permutation split_order(const TrainOptions& options, Index size, int round) {
  return {static_cast<unsigned>(size), random_key(options.seed, Stream::validation_split, round)};
}

bool uses_folds(const TrainOptions& options, int members) {
  return members > 1 && !options.validation && options.shuffle;
}

RowSplit fold_of(Index first, Index end, Index rows, Permutation order) {
  return {
      {end, rows - (end - first), order}, {first, end - first, order}, end - first >= kFewestToChooseEpoch};
}

SplitData holding_out_last(TrainingData data, Index held_out, int members, bool chooses_epoch = true) {
  const Index others = data.table.rows - held_out;
  return {std::move(data), std::vector<RowSplit>(members, {{0, others}, {others, held_out}, chooses_epoch})};
}

using RowNumbers = std::vector<Index>;

/// In the order of their first rows, so that it does not matter how the groups are named.
std::vector<RowNumbers> groups_of(const Table& table) {
  std::unordered_map<double, std::size_t> places;
  std::vector<RowNumbers> groups;
  for (Index row = 0; row < table.rows; ++row) {
    const std::size_t place = places.try_emplace(table.split_keys[row], places.size()).first->second;
    groups.resize(places.size());
    groups[place].push_back(row);
  }
  if (groups.size() < 2)
    fail<DataError>("{}: all the rows are in one group, so none can be held out; check --split-by-group",
                    table.source);
  return groups;
}

/// The largest group goes first, each to the fold that has the fewest rows so far.
SplitData fold_groups(const TrainingData& data, std::vector<RowNumbers> groups, const TrainOptions& options,
                      int members) {
  std::ranges::stable_sort(groups, std::greater(), &RowNumbers::size);
  std::vector<RowNumbers> folds(
      std::min<std::size_t>(std::clamp(members, kFewestFolds, kMostFolds), groups.size()));
  for (const RowNumbers& group : groups)
    std::ranges::copy(group, std::back_inserter(*std::ranges::min_element(folds, {}, &RowNumbers::size)));
  // Only a permutation wraps around, as the rows outside a fold must.
  const Index rows = data.table.rows;
  const Permutation order = split_order(options, rows, 0);
  std::vector<Index> arranged(rows);
  std::vector<RowSplit> splits;
  unsigned position = 0;
  for (const RowNumbers& fold : folds) {
    splits.push_back(fold_of(position, position + std::ssize(fold), rows, order));
    for (const Index row : fold) arranged[order(position++)] = row;
  }
  while (std::ssize(splits) < members) splits.push_back(splits[splits.size() - folds.size()]);
  splits.resize(members);
  return {data.reordered(arranged), std::move(splits)};
}

/// Takes the last groups that fit into the share, or the smallest if none does.
SplitData hold_out_groups(const TrainingData& data, const std::vector<RowNumbers>& groups,
                          const TrainOptions& options, int members) {
  const Index rows = data.table.rows;
  // Whoever names the groups wants a score, even of a table from which none would be held out otherwise.
  const Index usual = shared_held_out_rows(options, rows);
  const Index wanted = usual > 0 ? usual : rows / 10;
  std::vector<bool> is_held_out(rows);
  Index held_out = 0;
  const auto take = [&](const RowNumbers& group) {
    for (const Index row : group) is_held_out[row] = true;
    held_out += std::ssize(group);
  };
  for (std::size_t i = groups.size(); i-- > 0;) {
    if (held_out + std::ssize(groups[i]) <= wanted) take(groups[i]);
  }
  if (held_out == 0) take(*std::ranges::min_element(groups, {}, &RowNumbers::size));
  std::vector<Index> arranged(rows);
  std::iota(arranged.begin(), arranged.end(), 0);
  std::ranges::stable_partition(arranged, [&](Index row) { return !is_held_out[row]; });
  return holding_out_last(data.reordered(arranged), held_out, members);
}

SplitData split_by_group(const TrainingData& data, const TrainOptions& options, int members) {
  std::vector<RowNumbers> found = groups_of(data.table);
  const Permutation order = options.shuffle ? split_order(options, std::ssize(found), 1) : Permutation();
  std::vector<RowNumbers> groups;
  groups.reserve(found.size());
  for (unsigned i = 0; i < found.size(); ++i) groups.push_back(std::move(found[order(i)]));
  return uses_folds(options, members) ? fold_groups(data, std::move(groups), options, members)
                                      : hold_out_groups(data, groups, options, members);
}

SplitData split_by_time(const TrainingData& data, const TrainOptions& options, int members) {
  constexpr double kUsualShare = 0.2;
  const Table& table = data.table;
  const auto time_of = [&](Index row) { return table.split_keys[row]; };
  std::vector<Index> arranged(table.rows);
  std::iota(arranged.begin(), arranged.end(), 0);
  std::ranges::stable_sort(arranged, {}, time_of);
  // The rows of one time stay together, so the cut is at the nearest change of time.
  const double wanted = (1 - options.validation.value_or(kUsualShare)) * static_cast<double>(table.rows);
  const auto distance = [&](Index place) { return std::abs(static_cast<double>(place) - wanted); };
  Index cut = 0;
  for (Index i = 1; i < table.rows; ++i) {
    if (time_of(arranged[i - 1]) < time_of(arranged[i]) && (cut == 0 || distance(i) < distance(cut))) cut = i;
  }
  if (cut == 0)
    fail<DataError>("{}: all the rows have one time, so none are newer; check --split-by-time", table.source);
  return holding_out_last(data.reordered(arranged), table.rows - cut, members);
}

SplitData validate_on_given_rows(const TrainingData& data, const TrainOptions& options, int members) {
  if (options.validation > 0) fail<OptionError>("--valid gives the rows to validate on; drop --validation");
  Network network = first_job(data, options).network;
  std::vector<float> zeros(network.parameter_count());
  const Model model = Internals::model(data.model_of({{std::move(network), std::move(zeros)}}));
  const Dataset given = conformed(Internals::fitted(model), options.read_validation(model));
  const Table& more = Internals::table(given);
  return holding_out_last(data.with_validation(more, options), more.rows, members, !options.validation);
}

void warn_of_leaks(const TrainingData& data, const TrainOptions& options) {
  for (const int feature : leaking_identifiers(data.table, data.encoded)) {
    options.on_note(for_caller(
        fmt::format("Warning: {} looks like an id, and all but determines the target. Its values recur among "
                    "the held-out rows, "
                    "so the score may be far too good for new ones; give the column to --split-by-group",
                    data.table.header.describe(data.table.roles.features[feature]))));
  }
}

}  // namespace

std::vector<RowSplit> split_rows(const TrainOptions& options, int members, Index rows) {
  if (!uses_folds(options, members) || rows < kFewestRowsToFold) {
    const Index held_out = shared_held_out_rows(options, rows);
    // Unshuffled rows keep their order, and the last of them are held out.
    const Permutation order = held_out > 0 && options.shuffle ? split_order(options, rows, 0) : Permutation();
    const RowSplit split{{0, rows - held_out, order}, {rows - held_out, held_out, order}, held_out > 0};
    return {static_cast<std::size_t>(members), split};
  }
  const int folds = std::clamp(members, kFewestFolds, kMostFolds);
  std::vector<RowSplit> splits;
  splits.reserve(members);
  for (int member = 0; member < members; ++member) {
    const int fold = member % folds;
    splits.push_back(fold_of(rows * fold / folds, rows * (fold + 1) / folds, rows,
                             split_order(options, rows, member / folds)));
  }
  return splits;
}

SplitData split_data(TrainingData data, const TrainOptions& options, int members) {
  if (const SplitBy by = data.table.roles.split_by; by != SplitBy::chance) {
    const char* const flag = by == SplitBy::time ? "--split-by-time" : "--split-by-group";
    if (options.read_validation) fail<OptionError>("give --valid or {}, not both", flag);
    if (options.validation == 0)
      fail<OptionError>("--validation 0 holds out no rows, so {} would do nothing; drop one", flag);
    return by == SplitBy::time ? split_by_time(data, options, members)
                               : split_by_group(data, options, members);
  }
  if (options.read_validation) return validate_on_given_rows(data, options, members);
  std::vector<RowSplit> splits = split_rows(options, members, data.table.rows);
  if (options.on_note && splits.front().held_out.count > 0) warn_of_leaks(data, options);
  return {std::move(data), std::move(splits)};
}

}  // namespace sprintnn
