#include "expr/user_formula.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/parser.hpp"

namespace sprintnn::expr {
namespace {

/// `names` are those of the variables, in their order.
SharedFormula parse_formula(std::string_view text, const std::vector<std::string>& names,
                            const char* example) {
  const auto find = [&](std::string_view name) {
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt
                                : std::optional(Expr::variable(static_cast<int>(found - names.begin())));
  };
  const Expr value = parse(text, {find, "use " + list_in_quotes(names)});
  if (partial_derivative(value, 0).is(0))
    fail<OptionError>("{} has no slope by {}, so nothing could learn; write it as in {}", in_quotes(text),
                      names.front(), example);
  return {std::make_shared<const UserFormula>(text, value)};
}

}  // namespace

UserFormula::UserFormula(std::string_view given, const Expr& expression, bool in_float64)
    : text(given),
      value(expression),
      program(std::array{expression, partial_derivative(expression, 0)}),
      needs_float64(in_float64) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
  text = std::string(trim(text));
}

bool SharedFormula::operator==(const SharedFormula& other) const {
  return get() == other.get() || (*this && other && get()->program == other->program);
}

bool mentions(std::string_view text, std::string_view name) {
  const auto is_in_word = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (std::size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    // A number before it is a product that lacks its sign, of which the parser should tell.
    if ((at == 0 || !is_in_word(at - 1) || is_digit(text[at - 1])) && !is_in_word(at + name.size()))
      return true;
  }
  return false;
}

SharedFormula parse_user_activation(std::string_view text) {
  SharedFormula formula = parse_formula(text, {"z"}, "z*tanh(softplus(z))");
  for (const double z : {0, -1, 1, -5, 5}) {
    const std::vector<double> results = formula->program.run({&z, 1});
    if (std::isfinite(results[0] + results[1])) continue;
    fail<OptionError>(
        "a layer may give its activation any z, and {} has no finite {} at z = {}; guard it, as with max(z, "
        "0.001)",
        in_quotes(text), std::isfinite(results[0]) ? "slope" : "value", z);
  }
  return formula;
}

SharedFormula parse_user_loss(std::string_view text) {
  SharedFormula formula = parse_formula(text, {"prediction", "target"}, "abs(prediction - target)");
  if (variables_of(formula->value).size() < 2)
    fail<OptionError>("{} leaves out the target; write it as in abs(prediction - target)", in_quotes(text));
  return formula;
}

}  // namespace sprintnn::expr
