#include "train/validation.hpp"

#include <algorithm>
#include <cmath>

#include "backend/reference/formulas.hpp"
#include "data/scaling.hpp"

namespace sprintnn {

ValidationScore score_validation(const TrainingData& data, const ScoredRows& scored,
                                 std::span<const float> outputs) {
  const Samples samples = data.samples();
  const Index rows = std::ssize(scored.rows);
  const Index width = std::ssize(outputs) / rows;
  std::vector<double> actual(width);
  std::vector<double> wanted(width);
  std::vector<double> unused_slopes(width);
  std::vector<double> scores(rows);
  for (Index i = 0; i < rows; ++i) {
    const Index row = scored.rows[i];
    std::ranges::copy(outputs.subspan(i * width, width), actual.begin());
    if (samples.classes.empty()) {
      std::ranges::copy(samples.targets.subspan(row * width, width), wanted.begin());
      scores[i] = reference::row_loss(data.loss, actual, wanted, unused_slopes);
    } else if (data.rules != TrainingRules::format_1) {
      scores[i] = surprise(scored.values[i * data.targets.classes.size() + samples.classes[row]]);
    } else {
      const Index chosen =
          width == 1 ? Index{actual[0] > 0} : std::ranges::max_element(actual) - actual.begin();
      scores[i] = chosen == samples.classes[row] ? 0 : 1;
    }
    if (!samples.weights.empty()) scores[i] *= samples.weights[row];
  }
  // Two epochs err on mostly the same rows, so their difference varies by less than a standard error.
  const Spread spread = spread_of(scores);
  return {spread.mean, spread.deviation / std::sqrt(static_cast<double>(rows)) / 2};
}

}  // namespace sprintnn
