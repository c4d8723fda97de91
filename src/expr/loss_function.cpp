#include "expr/loss_function.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

/// In float32, as the kernels see it.
bool lies_strictly_between(double value, float low, float high) {
  return static_cast<float>(value) > low && static_cast<float>(value) < high;
}

void check_quantiles(const std::vector<double>& quantiles) {
  constexpr std::size_t kMostQuantiles = 99;
  if (quantiles.empty() || quantiles.size() > kMostQuantiles)
    fail<OptionError>("the quantile loss takes from 1 to {} quantiles, as in quantile:0.1,0.5,0.9",
                      kMostQuantiles);
  for (const double quantile : quantiles) {
    if (!lies_strictly_between(quantile, 0, 1))
      fail<OptionError>("a quantile must be above 0 and below 1, not {}", quantile);
  }
  if (std::ranges::adjacent_find(quantiles, std::greater_equal()) != quantiles.end())
    fail<OptionError>("give the quantiles in rising order, not as {}", fmt::join(quantiles, ","));
}

}  // namespace

std::string LossFunction::text() const {
  if (user) return user->text;
  return fmt::format("{}{}{}", name_of(kind), arguments.empty() ? "" : ":", fmt::join(arguments, ","));
}

LossFunction loss_with_arguments(const TrainOptions& options) {
  if ((options.loss == Loss::expression) == options.loss_expression.empty())
    fail<OptionError>("Loss::expression and TrainOptions::loss_expression need each other");
  if (options.loss == Loss::expression) {
    LossFunction loss = Loss::expression;
    loss.user = expr::parse_user_loss(options.loss_expression);
    return loss;
  }
  if (options.loss == Loss::quantile) {
    check_quantiles(options.quantiles);
    return {options.loss, options.quantiles};
  }
  if (!options.quantiles.empty()) fail<OptionError>("TrainOptions::quantiles needs Loss::quantile");
  if (options.loss != Loss::tweedie) return options.loss;
  if (!lies_strictly_between(options.tweedie_power, 1, 2)) {
    fail<OptionError>(
        "Tweedie's power must be above 1 and below 2, not {}; the loss at 1 is poisson, and at 2 gamma",
        options.tweedie_power);
  }
  return {options.loss, {options.tweedie_power}};
}

void set_loss(TrainOptions& options, std::string_view text) {
  options.quantiles.clear();
  options.loss_expression.clear();
  if (expr::mentions(text, "prediction") || expr::mentions(text, "target") ||
      text.find('(') != std::string_view::npos) {
    options.loss = Loss::expression;
    options.loss_expression = expr::parse_user_loss(text)->text;
    return;
  }
  const std::size_t colon = text.find(':');
  options.loss = from_name<Loss>(text.substr(0, colon));
  if (options.loss == Loss::expression)
    fail<OptionError>("give the expression itself, as in abs(prediction - target)");
  if (colon == std::string_view::npos) return;
  std::vector<double> arguments;
  for (const std::string_view part : split_at(text.substr(colon + 1), ',')) {
    const std::optional<double> number = parse_number(part);
    if (!number) fail<OptionError>("{} is not a number", in_quotes(part));
    arguments.push_back(*number);
  }
  if (options.loss == Loss::quantile) {
    options.quantiles = std::move(arguments);
  } else if (options.loss == Loss::tweedie && arguments.size() == 1) {
    options.tweedie_power = arguments.front();
  } else {
    fail<OptionError>("{} takes {}", name_of(options.loss),
                      options.loss == Loss::tweedie ? "one number, as in tweedie:1.5" : "no numbers");
  }
}

}  // namespace sprintnn
