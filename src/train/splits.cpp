#include "train/splits.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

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

}  // namespace

std::vector<RowSplit> split_rows(const TrainOptions& options, int members, Index rows) {
  const auto permutation = [&](int round) {
    return Permutation(static_cast<unsigned>(rows),
                       random_key(options.seed, Stream::validation_split, round));
  };
  if (members == 1 || options.validation || !options.shuffle || rows < kFewestRowsToFold) {
    const Index held_out = shared_held_out_rows(options, rows);
    // Unshuffled rows keep their order, and the last of them are held out.
    const Permutation order = held_out > 0 && options.shuffle ? permutation(0) : Permutation();
    const RowSplit split{{0, rows - held_out, order}, {rows - held_out, held_out, order}, held_out > 0};
    return {static_cast<std::size_t>(members), split};
  }
  const int folds = std::clamp(members, kFewestFolds, kMostFolds);
  std::vector<RowSplit> splits;
  for (int member = 0; member < members; ++member) {
    const Permutation order = permutation(member / folds);
    const Index first = rows * (member % folds) / folds;
    const Index end = rows * (member % folds + 1) / folds;
    splits.push_back({{end, rows - (end - first), order},
                      {first, end - first, order},
                      end - first >= kFewestToChooseEpoch});
  }
  return splits;
}

}  // namespace sprintnn
