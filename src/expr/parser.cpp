#include "expr/parser.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn::expr {
namespace {

using Arguments = std::span<const Expr>;

struct BuiltIn {
  std::string_view name;
  int arguments;
  Expr (*make)(Arguments);
};

Expr angle_of(const Expr& y, const Expr& x) {
  constexpr double kPi = std::numbers::pi;
  const Expr half_turn = select(y < 0, -kPi, kPi);
  return select(abs(x) < abs(y), 0.5 * half_turn - atan(x / y), atan(y / x) + select(x < 0, half_turn, 0));
}

/// Written so that log(cosh(x)) and log(1 + exp(x)) do not overflow.
Expr logarithm_of(const Expr& x) {
  const auto is_exponential = [](const Expr& term) {
    return term.op() == Operator::exp || (term.is_constant() && term.value() > 0);
  };
  const auto is_sum_of_two = [&](const Expr& sum) {
    return sum.op() == Operator::add && std::ranges::all_of(sum.operands(), is_exponential);
  };
  if (x.op() == Operator::exp) return x[0];
  if (x.op() == Operator::multiply && x[0].is_constant() && is_exponential(x[0]) && is_sum_of_two(x[1]))
    return log(x[0]) + logarithm_of(x[1]);
  if (!is_sum_of_two(x)) return log(x);
  const Expr a = logarithm_of(x[0]);
  const Expr b = logarithm_of(x[1]);
  return max(a, b) + log1p(exp(-abs(a - b)));
}

#define SPRINTNN_BUILT_IN(name) BuiltIn{#name, 1, [](Arguments x) { return name(x[0]); }},
/// The first of a name counts.
constexpr std::array kBuiltIns{
    BuiltIn{"log", 1, [](Arguments x) { return logarithm_of(x[0]); }},
    SPRINTNN_MATH_OPERATORS(SPRINTNN_BUILT_IN)  //
    BuiltIn{"tan", 1, [](Arguments x) { return sin(x[0]) / cos(x[0]); }},
    BuiltIn{"sinh", 1, [](Arguments x) { return 0.5 * tanh(x[0]) * (exp(x[0]) + exp(-x[0])); }},
    BuiltIn{"cosh", 1, [](Arguments x) { return 0.5 * (exp(x[0]) + exp(-x[0])); }},
    BuiltIn{"sigmoid", 1, [](Arguments x) { return 0.5 + 0.5 * tanh(0.5 * x[0]); }},
    BuiltIn{"softplus", 1, [](Arguments x) { return select(x[0] < 0, 0, x[0]) + log1p(exp(-abs(x[0]))); }},
    BuiltIn{"atan2", 2, [](Arguments x) { return angle_of(x[0], x[1]); }},
    BuiltIn{"min", 2, [](Arguments x) { return min(x[0], x[1]); }},
    BuiltIn{"max", 2, [](Arguments x) { return max(x[0], x[1]); }},
    BuiltIn{"if", 3, [](Arguments x) { return select(x[0], x[1], x[2]); }}};
#undef SPRINTNN_BUILT_IN

const BuiltIn* find_built_in(std::string_view name) {
  const auto* const found = std::ranges::find(kBuiltIns, name, &BuiltIn::name);
  return found == kBuiltIns.end() ? nullptr : &*found;
}

/// The bytes of the first character, and whether it is a letter.
std::pair<std::size_t, bool> first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t bytes =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (bytes <= 0) return {1, false};
  const utf8proc_category_t category = utf8proc_category(code);
  return {bytes, category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO};
}

std::size_t name_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    const auto [bytes, letter] = first_character(text.substr(length));
    if (!letter && (length == 0 || (!is_digit(text[length]) && text[length] != '_'))) break;
    length += bytes;
  }
  return length;
}

/// Each function reads one level of precedence, from the loosest to the tightest.
class Parser {
 public:
  Parser(std::string_view text, const Names& names) : text_(text), rest_(text), names_(names) { advance(0); }

  Expr whole() {
    Expr result = alternatives();
    if (rest_.empty()) return result;
    if (rest_.starts_with(')')) refuse(rest_, "this bracket was never opened");
    if (name_length(rest_) > 0 || is_digit(rest_.front()) || rest_.starts_with('('))
      refuse(rest_, "an operator is missing, such as * for a product");
    refuse_character();
  }

 private:
  Expr alternatives() {
    Expr result = conjunction();
    while (take_word("or")) result = Expr::make(Operator::either, {result, conjunction()});
    return result;
  }

  Expr conjunction() {
    Expr result = comparison();
    while (take_word("and")) result = Expr::make(Operator::both, {result, comparison()});
    return result;
  }

  /// As in mathematics, a < b < c means that both hold.
  Expr comparison() {
    struct Sign {
      std::string_view text;
      Operator op;
      bool swaps;
    };
    static constexpr std::array kSigns{
        Sign{"<=", Operator::at_most, false}, Sign{">=", Operator::at_most, true},
        Sign{"==", Operator::equal, false},   Sign{"<", Operator::less, false},
        Sign{">", Operator::less, true},      Sign{"=", Operator::equal, false}};
    Expr left = sum();
    std::optional<Expr> holds;
    while (true) {
      const auto* const sign = std::ranges::find_if(kSigns, [&](const Sign& one) { return take(one.text); });
      if (sign == kSigns.end()) return holds.value_or(left);
      const Expr right = sum();
      const Expr link =
          sign->swaps ? Expr::make(sign->op, {right, left}) : Expr::make(sign->op, {left, right});
      holds = holds ? Expr::make(Operator::both, {*holds, link}) : link;
      left = right;
    }
  }

  Expr sum() {
    Expr result = product();
    for (bool adds = false; (adds = take("+")) || take("-");)
      result = Expr::make(adds ? Operator::add : Operator::subtract, {result, product()});
    return result;
  }

  Expr product() {
    const std::string_view start = rest_;
    Expr result = factor();
    for (bool multiplies = false; (multiplies = take("*")) || take("/");)
      result = Expr::make(multiplies ? Operator::multiply : Operator::divide, {result, factor()});
    return finite(result, start);
  }

  /// A power binds more tightly than a sign before it, and groups from the right.
  Expr factor() {
    if (++depth_ > kDeepestExpression)
      refuse(rest_, fmt::format("it nests more than {} deep", kDeepestExpression));
    const std::string_view start = rest_;
    Expr result;
    if (take("-")) {
      result = -factor();
    } else if (take("+")) {
      result = factor();
    } else {
      result = operand();
      if (take("^") || take("**")) result = pow(result, factor());
    }
    --depth_;
    return finite(result, start);
  }

  Expr operand() {
    if (rest_.empty()) refuse(rest_, "a number, a name or a bracket is missing");
    const std::string_view start = rest_;
    if (take("(")) {
      const Expr inner = alternatives();
      close_bracket(start);
      return inner;
    }
    if (is_digit(rest_.front()) || rest_.starts_with('.')) return number();
    const std::string_view name = rest_.substr(0, name_length(rest_));
    if (name.empty()) refuse_character();
    advance(name.size());
    if (const BuiltIn* const function = find_built_in(name)) return call(*function, start);
    if (name == "pi") return std::numbers::pi;
    if (std::optional<Expr> found = names_.find ? names_.find(name) : std::nullopt) {
      if (rest_.starts_with('('))
        refuse(rest_, fmt::format("{} is no function; write it alone, or * for a product", in_quotes(name)));
      return std::move(*found);
    }
    if (rest_.starts_with('(')) refuse_function(name, start);
    refuse(start, fmt::format("the name {} is unknown; {}", in_quotes(name), names_.advice));
  }

  Expr number() {
    std::size_t length = std::min(rest_.find_first_not_of("0123456789."), rest_.size());
    if (const std::string_view after = rest_.substr(length); after.size() > 1 && to_lower(after[0]) == 'e') {
      const std::size_t digits = after[1] == '+' || after[1] == '-' ? 2 : 1;
      const std::size_t end = std::min(after.find_first_not_of("0123456789", digits), after.size());
      if (end > digits) length += end;
    }
    const std::optional<double> value = parse_number(rest_.substr(0, length));
    if (!value) refuse(rest_, fmt::format("{} is not a finite number", in_quotes(rest_.substr(0, length))));
    advance(length);
    return *value;
  }

  Expr call(const BuiltIn& function, std::string_view start) {
    const std::string_view bracket = rest_;
    if (!take("(")) refuse(rest_, fmt::format("{0} needs brackets, as in {0}(x)", function.name));
    std::vector<Expr> arguments{alternatives()};
    while (take(",")) arguments.push_back(alternatives());
    close_bracket(bracket);
    if (std::ssize(arguments) != function.arguments) {
      refuse(start, fmt::format("{} takes {}, not {}", function.name,
                                count_of(function.arguments, "argument"), arguments.size()));
    }
    return function.make(arguments);
  }

  void close_bracket(std::string_view opening) {
    if (take(")")) return;
    if (rest_.empty()) refuse(opening, "this bracket is never closed");
    refuse(rest_, "an operator or a closing bracket is missing");
  }

  [[nodiscard]] Expr finite(const Expr& result, std::string_view start) const {
    if (result.is_constant() && !std::isfinite(result.value())) refuse(start, "this has no finite value");
    return result;
  }

  void advance(std::size_t bytes) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n", bytes), rest_.size()));
  }

  bool take(std::string_view sign) {
    if (!rest_.starts_with(sign)) return false;
    advance(sign.size());
    return true;
  }

  bool take_word(std::string_view word) { return name_length(rest_) == word.size() && take(word); }

  [[noreturn]] void refuse_character() const {
    refuse(rest_, fmt::format("{} does not belong here; the operators are + - * / ^ < <= > >= =",
                              in_quotes(rest_.substr(0, first_character(rest_).first))));
  }

  [[noreturn]] void refuse_function(std::string_view name, std::string_view start) const {
    std::string known;
    for (const BuiltIn& function : kBuiltIns) known += fmt::format(" {}", function.name);
    refuse(start, fmt::format("there is no function {}; use one of{}", in_quotes(name), known));
  }

  [[noreturn]] void refuse(std::string_view from, std::string_view mistake) const {
    if (from.empty()) fail<OptionError>("at the end of {}, {}", in_quotes(text_), mistake);
    const auto before = std::ranges::count_if(text_.substr(0, text_.size() - from.size()), [](char byte) {
      return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
    });
    fail<OptionError>("at character {}, {}, {}", before + 1, in_quotes(from), mistake);
  }

  std::string_view text_;
  std::string_view rest_;
  const Names& names_;
  int depth_ = 0;
};

}  // namespace

Expr parse(std::string_view text, const Names& names) {
  if (text.size() > kLongestExpression)
    fail<OptionError>("it has {} bytes, and the limit is {}; shorten it", text.size(), kLongestExpression);
  return Parser(text, names).whole();
}

bool is_name(std::string_view text) { return !text.empty() && name_length(text) == text.size(); }

bool is_reserved(std::string_view name) {
  return find_built_in(name) != nullptr || name == "pi" || name == "and" || name == "or";
}

}  // namespace sprintnn::expr
