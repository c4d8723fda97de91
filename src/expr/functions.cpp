#include "expr/functions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct FunctionFacts {
  std::string_view name;
  std::string_view formula;
  int arguments;
};

#define SPRINTNN_FACTS(enumerator, name, formula, arguments) FunctionFacts{name, #formula, arguments},
constexpr std::array kFunctions{SPRINTNN_UNARY_FUNCTIONS(SPRINTNN_FACTS)};
#undef SPRINTNN_FACTS

const FunctionFacts& facts_of(const UnaryFunction& function) {
  return kFunctions.at(static_cast<std::size_t>(function.kind));
}

float parse_argument(std::string_view text) {
  if (text == "inf" || text == "-inf") return text == "inf" ? kInfinity : -kInfinity;
  const std::optional<double> number = parse_number(text);
  if (!number) fail<OptionError>("{} is not a number", in_quotes(text));
  return static_cast<float>(*number);
}

UnaryFunction with_arguments(UnaryFunction function, std::span<const std::string_view> parts) {
  const int count = function.argument_count();
  const char* const hint = function.kind == UnaryFunction::Kind::clamp ? ", as in clamp:0:6"
                           : function.kind == UnaryFunction::Kind::sine
                               ? "; SIREN's layer is dense:256,sine:omega=30 in --network"
                               : "";
  if (std::ssize(parts) != 1 + count) {
    fail<OptionError>("{} takes {}{}", facts_of(function).name, count_of(count, "number"), hint);
  }
  std::ranges::transform(parts.subspan(1), function.arguments.begin(), parse_argument);
  function.check_arguments();
  return function;
}

}  // namespace

int UnaryFunction::argument_count() const { return user ? 0 : facts_of(*this).arguments; }

void UnaryFunction::check_arguments() const {
  const auto [first, second] = arguments;
  if (kind != Kind::clamp) {
    if (!all_finite(arguments)) fail<OptionError>("the numbers of {} must be finite", text());
  } else if (!(first <= second) || first == kInfinity || second == -kInfinity) {
    fail<OptionError>("{} has an empty range; give the lower bound first, as in clamp:0:6", text());
  }
}

std::string_view UnaryFunction::formula() const { return user ? "Expression" : facts_of(*this).formula; }

std::string UnaryFunction::text() const {
  if (user) return user->text;
  std::string result(facts_of(*this).name);
  for (int i = 0; i < argument_count(); ++i) result += fmt::format(":{}", arguments.at(i));
  return result;
}

UnaryFunction parse_function(std::string_view text) {
  if (expr::mentions(text, "z")) return UnaryFunction(expr::parse_user_activation(text));
  const std::vector<std::string_view> parts = split_at(text, ':');
  const auto found = std::ranges::find(kFunctions, parts.front(), &FunctionFacts::name);
  if (found == kFunctions.end()) fail<OptionError>("there is no function {}", in_quotes(parts.front()));
  return with_arguments(static_cast<UnaryFunction::Kind>(found - kFunctions.begin()), parts);
}

UnaryFunction parse_activation(std::string_view text) {
  if (expr::mentions(text, "z")) return UnaryFunction(expr::parse_user_activation(text));
  const std::vector<std::string_view> parts = split_at(text, ':');
  return with_arguments(from_name<Activation>(parts.front()), parts);
}

UnaryFunction activation_of(const TrainOptions& options) {
  if (!options.activation_expression.empty())
    return UnaryFunction(expr::parse_user_activation(options.activation_expression));
  UnaryFunction function = options.activation.value_or(Activation::relu);
  std::copy_n(options.activation_arguments.begin(), function.argument_count(), function.arguments.begin());
  return function;
}

void set_activation(TrainOptions& options, std::string_view text) {
  const UnaryFunction function = parse_activation(text);
  options.activation_expression = function.user ? function.text() : "";
  if (function.user) return;
  options.activation = static_cast<Activation>(function.kind);
  std::copy_n(function.arguments.begin(), function.argument_count(), options.activation_arguments.begin());
}

}  // namespace sprintnn
