#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "expr/parser.hpp"
#include "pde/sampler.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn::test {
namespace {

expr::Expr of_x_and_y(std::string_view text) {
  const auto find = [](std::string_view name) -> std::optional<expr::Expr> {
    if (name == "x" || name == "θ") return expr::Expr::variable(0);
    return name == "y" ? std::optional(expr::Expr::variable(1)) : std::nullopt;
  };
  return expr::parse(text, {find, "use x or y"});
}

double evaluated(const expr::Expr& expression, double x, double y) {
  return pde::values_at(expression, std::array{x, y}, 2).front();
}

TEST(Expressions, FollowTheRulesOfArithmetic) {
  const std::vector<std::pair<std::string, double>> cases{{"1 + x*y - 8/x/2", 5},
                                                          {"-x^2", -4},
                                                          {"x^y^2", 512},
                                                          {"x**-1 + (-y)^3", -26.5},
                                                          {"1.5e1 + .5 + 2E-1", 15.7},
                                                          {"θ\t*\npi", 2 * std::numbers::pi},
                                                          {"1 < x <= 2", 1},
                                                          {"y > x > 2", 0},
                                                          {"x > 5 and y > 5 or y = 3", 1},
                                                          {"if(x >= y, log(-x), min(x, y) + max(x, y))", 5},
                                                          {"sinh(x)", std::sinh(2)},
                                                          {"cosh(x) + tan(y)", std::cosh(2) + std::tan(3)},
                                                          {"tanh(400*x) + tanh(x)", 1 + std::tanh(2)},
                                                          {"softplus(-x)", std::log1p(std::exp(-2))},
                                                          {"sigmoid(x)", 1 / (1 + std::exp(-2))},
                                                          {"atan2(-x, -y)", std::atan2(-2, -3)},
                                                          {"atan2(y, x - 2)", std::numbers::pi / 2}};
  for (const auto& [text, value] : cases)
    EXPECT_NEAR(evaluated(of_x_and_y(text), 2, 3), value, 1e-14) << text;
  EXPECT_TRUE(std::isnan(evaluated(of_x_and_y("tanh(sqrt(-x))"), 2, 3)));
}

TEST(Expressions, AMistakeIsShownWithItsPosition) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"θ + z*2", "at character 5, 'z*2', the name 'z' is unknown; use x or y"},
      {"2x", "at character 2, 'x', an operator is missing"},
      {"x*(y + 1", "at character 3, '(y + 1', this bracket is never closed"},
      {"x)", "this bracket was never opened"},
      {"x +", "at the end of 'x +', a number, a name or a bracket is missing"},
      {"ln(x)", "there is no function 'ln'"},
      {"x(1)", "'x' is no function"},
      {"min(x)", "min takes 2 arguments, not 1"},
      {"x − y", "'−' does not belong here"},
      {"1.2.3", "'1.2.3' is not a finite number"},
      {"x + 1/0", "at character 5, '1/0', this has no finite value"},
      {std::string(expr::kDeepestExpression, '(') + "x", "it nests more than 50 deep"},
      {std::string(expr::kLongestExpression + 1, ' '), "the limit is 2000"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT([&shown = text] { of_x_and_y(shown); },
                testing::ThrowsMessage<OptionError>(testing::HasSubstr(message)));
  }
}

/// Each form is smooth near a point that is chosen by chance, whatever its arguments are.
std::string random_expression(std::mt19937& bits, int depth) {
  constexpr std::array kLeaves{"x", "y", "0.7", "x", "y"};
  constexpr std::array kForms{"(@ + @)",          "(@ - @)",        "@ * @",           "@ / (2 + sin(@))",
                              "(2 + cos(@))^(@)", "(@)^3",          "sqrt(1 + (@)^2)", "exp(tanh(@))",
                              "log(2 + erf(@))",  "log1p(abs(@))",  "atan(@)",         "max(@, @ + 0.1)",
                              "softplus(@)",      "if(x < y, @, @)"};
  if (depth == 0) return kLeaves.at(bits() % kLeaves.size());
  std::string text;
  for (const char c : std::string_view(kForms.at(bits() % kForms.size())))
    text += c == '@' ? random_expression(bits, depth - 1) : std::string(1, c);
  return text;
}

TEST(Expressions, TheirDerivativesMatchFiniteDifferences) {
  constexpr double kStep = 1e-6;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 bits(seed);
    const std::string text = random_expression(bits, 3);
    const double x = std::uniform_real_distribution(-1.0, 1.0)(bits);
    const double y = std::uniform_real_distribution(-1.0, 1.0)(bits);
    expr::Expr f = of_x_and_y(text);
    for (int order = 1; order <= 2; ++order) {
      const double measured = (evaluated(f, x + kStep, y) - evaluated(f, x - kStep, y)) / (2 * kStep);
      const double size = 1 + std::abs(measured) + std::abs(evaluated(f, x, y));
      f = partial_derivative(f, 0);
      EXPECT_NEAR(evaluated(f, x, y), measured, 1e-6 * size) << text << ", order " << order;
    }
  }
}

}  // namespace
}  // namespace sprintnn::test
