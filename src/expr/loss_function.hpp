// A loss with its arguments. losses.inl has the formulas.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "expr/user_formula.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

struct LossFunction {
  Loss kind;
  /// Tweedie's power, or the quantiles. The outputs take them in turn, and then start again.
  std::vector<double> arguments;
  /// Of an `expression`.
  expr::SharedFormula user = {};

  // NOLINTNEXTLINE(google-explicit-constructor): a kind without arguments is a whole loss.
  LossFunction(Loss of, std::vector<double> with = {}) : kind(of), arguments(std::move(with)) {}

  [[nodiscard]] double argument(std::size_t output) const { return arguments[output % arguments.size()]; }
  /// Such as "huber" or "tweedie:1.5".
  [[nodiscard]] std::string text() const;

  bool operator==(const LossFunction&) const = default;
};

/// The options' loss, with the arguments that it takes. Throws `OptionError` if those make no sense.
LossFunction loss_with_arguments(const TrainOptions& options);
/// From a text such as "quantile:0.1,0.9", or an expression.
void set_loss(TrainOptions& options, std::string_view text);

}  // namespace sprintnn
