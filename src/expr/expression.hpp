// Scalar expressions in float64, as trees that share their parts.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

/// The operators of one operand that are functions of the same name in <cmath>.
#define SPRINTNN_MATH_OPERATORS(X) \
  X(abs) X(sqrt) X(exp) X(log) X(log1p) X(sin) X(cos) X(tanh) X(erf) X(atan) X(floor)

namespace sprintnn::expr {

/// Those from `less` to `either` are conditions, which give 1 or 0.
enum class Operator {
  constant,
  variable,
  add,
  subtract,
  multiply,
  divide,
  power,
  less,
  at_most,
  equal,
  both,
  either,
  select,
#define SPRINTNN_OPERATOR(name) name,
  SPRINTNN_MATH_OPERATORS(SPRINTNN_OPERATOR)
#undef SPRINTNN_OPERATOR
};

/// What an operator with operands gives. It ignores those that it does not take.
double compute(Operator op, double a, double b, double c);

/// Immutable, and cheap to copy.
class Expr {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): formulas mix numbers and expressions freely.
  Expr(double constant = 0);
  static Expr variable(int index);
  /// Folds constants, and drops terms of 0 and factors of 1.
  static Expr make(Operator op, std::vector<Expr> operands);

  [[nodiscard]] Operator op() const { return node_->op; }
  [[nodiscard]] const std::vector<Expr>& operands() const { return node_->operands; }
  [[nodiscard]] const Expr& operator[](std::size_t operand) const { return node_->operands[operand]; }
  /// A constant's value, and a variable's number.
  [[nodiscard]] double value() const { return node_->value; }
  [[nodiscard]] int index() const { return static_cast<int>(node_->value); }

  [[nodiscard]] bool is_constant() const { return op() == Operator::constant; }
  [[nodiscard]] bool is(double constant) const { return is_constant() && value() == constant; }
  [[nodiscard]] bool is_condition() const { return op() >= Operator::less && op() <= Operator::either; }
  /// The same for copies, so that a walk can visit a shared part only once.
  [[nodiscard]] const void* identity() const { return node_.get(); }

 private:
  struct Node {
    Operator op;
    double value;
    std::vector<Expr> operands;
  };

  explicit Expr(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

  std::shared_ptr<const Node> node_;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator<(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr pow(const Expr& base, const Expr& exponent);
Expr select(const Expr& condition, const Expr& yes, const Expr& no);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
#define SPRINTNN_DECLARE(name) Expr name(const Expr& x);
SPRINTNN_MATH_OPERATORS(SPRINTNN_DECLARE)
#undef SPRINTNN_DECLARE

/// Gives an expression for each variable's number.
using ByVariable = std::function<Expr(int)>;

Expr substitute(const Expr& expression, const ByVariable& replacement);
/// By the chain rule, given the derivative of each variable. That of a condition is 0.
Expr differentiate(const Expr& expression, const ByVariable& derivative);
Expr partial_derivative(const Expr& expression, int variable);
/// In rising order.
std::vector<int> variables_of(const Expr& expression);

}  // namespace sprintnn::expr
