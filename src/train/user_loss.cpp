#include "train/user_loss.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

/// By the scaled output, if every prediction is the middle of its target.
double mean_slope(const expr::UserFormula& formula, const TargetEncoding& targets, const Table& table) {
  double sum = 0;
  for (std::size_t column = 0; column < table.targets.size(); ++column) {
    const auto [mean, deviation] = targets.spreads[column];
    for (Index row = 0; const double target : table.targets[column].numbers) {
      const std::vector<double> results = formula.program.run(std::array{mean, target});
      if (++row; !std::isfinite(static_cast<float>(results[0] + results[1]))) {
        fail<DataError>(
            "{}, row {}: the loss {} or its slope is not finite for the target {} and the first prediction, "
            "{:g}; "
            "guard it, as with max(target, 0.001), or remove the row",
            table.source, row, in_quotes(formula.text), target, mean);
      }
      sum += std::abs(results[1] * deviation);
    }
  }
  return sum / static_cast<double>(table.rows * std::ssize(table.targets));
}

}  // namespace

LossFunction for_scaled_targets(const LossFunction& loss, const TargetEncoding& targets, const Table& table) {
  using expr::Expr;
  const auto of_column = [&](auto number) {
    Expr chosen = number(targets.spreads.size() - 1);
    for (std::size_t column = targets.spreads.size() - 1; column-- > 0;)
      chosen = select(Expr::variable(2) < static_cast<double>(column + 1), number(column), chosen);
    return chosen;
  };
  const Expr mean = of_column([&](std::size_t column) { return targets.spreads[column].mean; });
  const Expr deviation = of_column([&](std::size_t column) { return targets.spreads[column].deviation; });
  const Expr scaled =
      substitute(loss.user->value, [&](int variable) { return mean + deviation * Expr::variable(variable); });
  const double slope = mean_slope(*loss.user, targets, table);
  LossFunction result = Loss::expression;
  result.user = {std::make_shared<const expr::UserFormula>(
      loss.user->text, std::isnormal(slope) ? scaled * (1 / slope) : scaled, !targets.offsets.empty())};
  return result;
}

}  // namespace sprintnn
