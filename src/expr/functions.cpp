#include "expr/functions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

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
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (text == "inf" || text == "-inf") return text == "inf" ? kInfinity : -kInfinity;
  const std::optional<double> number = parse_number(text);
  if (!number) fail<OptionError>("{} is not a number", in_quotes(text));
  return static_cast<float>(*number);
}

UnaryFunction with_arguments(UnaryFunction function, std::span<const std::string_view> parts) {
  const int count = function.argument_count();
  const bool is_clamp = function.kind == UnaryFunction::Kind::clamp;
  if (std::ssize(parts) != 1 + count) {
    fail<OptionError>("{} takes {}{}", facts_of(function).name, count_of(count, "number"),
                      is_clamp ? ", as in clamp:0:6" : "");
  }
  std::ranges::transform(parts.subspan(1), function.arguments.begin(), parse_argument);
  if (is_clamp && function.arguments[0] > function.arguments[1])
    fail<OptionError>("the lower bound of {} is above its upper bound; swap them", function.text());
  return function;
}

}  // namespace

int UnaryFunction::argument_count() const { return facts_of(*this).arguments; }

std::string_view UnaryFunction::formula() const { return facts_of(*this).formula; }

std::string UnaryFunction::text() const {
  std::string result(facts_of(*this).name);
  for (int i = 0; i < argument_count(); ++i) result += fmt::format(":{}", arguments.at(i));
  return result;
}

UnaryFunction parse_function(std::string_view text) {
  const std::vector<std::string_view> parts = split_at(text, ':');
  const auto found = std::ranges::find(kFunctions, parts.front(), &FunctionFacts::name);
  if (found == kFunctions.end()) fail<OptionError>("there is no function {}", in_quotes(parts.front()));
  return with_arguments(static_cast<UnaryFunction::Kind>(found - kFunctions.begin()), parts);
}

UnaryFunction parse_activation(std::string_view text) {
  const std::vector<std::string_view> parts = split_at(text, ':');
  return with_arguments(from_name<Activation>(parts.front()), parts);
}

}  // namespace sprintnn
