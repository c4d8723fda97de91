#include "model/row_errors.hpp"

#include "core/random.hpp"
#include "support/compare.hpp"

namespace sprintnn::test {
namespace {

TEST(RowErrors, GiveTheWeightedShareOfPairsInTheWrongOrder) {
  const TargetEncoding encoding{{"y"}, Link::softmax, {"no", "yes"}, {}};
  ScoredRows scored;
  EncodedTargets encoded;
  std::vector<float> weights;
  for (unsigned row = 0; row < 60; ++row) {
    const float probability = static_cast<float>(random_bits(1, row) % 9) / 8;
    scored.rows.push_back(row);
    scored.values.insert(scored.values.end(), {1 - probability, probability});
    encoded.classes.push_back(2 * probability + random_symmetric(2, row) > 1.3F ? 1 : 0);
    weights.push_back(1 + random_symmetric(3, row));
  }
  double wrong = 0;
  double pairs = 0;
  for (const Index yes : scored.rows) {
    for (const Index no : scored.rows) {
      if (encoded.classes[yes] <= encoded.classes[no]) continue;
      const float lead = scored.values[2 * yes + 1] - scored.values[2 * no + 1];
      const double weight = double{weights[yes]} * weights[no];
      wrong += lead < 0 ? weight : lead == 0 ? weight / 2 : 0;
      pairs += weight;
    }
  }
  EXPECT_NEAR(spread_of(row_errors(Metric::auc, encoding, {}, encoded, weights, scored)).mean, wrong / pairs,
              1e-12);
}

}  // namespace
}  // namespace sprintnn::test
