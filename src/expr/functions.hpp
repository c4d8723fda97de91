// The functions that networks apply to each element. The files beside this one have their formulas.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/names.hpp"
#include "expr/user_formula.hpp"

/// The activations, and then what only imported networks and SIREN use. The columns are
/// `SPRINTNN_ACTIVATIONS`'s.
#define SPRINTNN_UNARY_FUNCTIONS(X)          \
  SPRINTNN_ACTIVATIONS(X)                    \
  X(affine, "affine", Affine, 2)             \
  X(prelu, "prelu", Prelu, 1)                \
  X(scaled_elu, "scaled-elu", ScaledElu, 2)  \
  X(abs, "abs", Abs, 0)                      \
  X(cosine, "cosine", Cosine, 0)             \
  X(erf, "erf", Erf, 0)                      \
  X(sqrt, "sqrt", Sqrt, 0)                   \
  X(log, "log", Log, 0)                      \
  X(reciprocal, "reciprocal", Reciprocal, 0) \
  X(scaled_sine, "scaled-sine", ScaledSine, 1)

namespace sprintnn {

struct UnaryFunction {
  enum class Kind { SPRINTNN_UNARY_FUNCTIONS(SPRINTNN_ENUMERATOR) expression };

  Kind kind = Kind::identity;
  /// Those that the kind does not take are 0.
  std::array<float, 2> arguments = {};

  /// Of an `expression`.
  expr::SharedFormula user = {};

  UnaryFunction() = default;
  explicit UnaryFunction(expr::SharedFormula formula) : kind(Kind::expression), user(std::move(formula)) {}
  // NOLINTBEGIN(google-explicit-constructor): a kind without arguments is a whole function.
  UnaryFunction(Kind of, std::array<float, 2> with = {}) : kind(of), arguments(with) {}
  UnaryFunction(Activation of, std::array<float, 2> with = {}) : UnaryFunction(static_cast<Kind>(of), with) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] int argument_count() const;
  /// Throws `OptionError` for arguments that make no sense.
  void check_arguments() const;
  [[nodiscard]] bool is_activation() const {
    return user || static_cast<std::size_t>(kind) < kNames<Activation>.size();
  }
  /// Whether its value and its derivative are finite at 0, which is what padding holds.
  [[nodiscard]] bool is_finite_at_zero() const {
    return kind != Kind::sqrt && kind != Kind::log && kind != Kind::reciprocal;
  }
  /// Its struct among the formulas, such as "LeakyRelu". It is "Expression" for a user's own.
  [[nodiscard]] std::string_view formula() const;
  /// Such as "relu", "clamp:0:6" or "z*tanh(z)".
  [[nodiscard]] std::string text() const;

  bool operator==(const UnaryFunction&) const = default;
};

/// Both undo `text`, and throw `OptionError` for a wrong name or wrong arguments.
UnaryFunction parse_function(std::string_view text);
UnaryFunction parse_activation(std::string_view text);

/// The hidden layers' activation, with the arguments that it takes. It is ReLU unless set.
UnaryFunction activation_of(const TrainOptions& options);
/// From a text such as "clamp:0:6".
void set_activation(TrainOptions& options, std::string_view text);

/// `greater` gives 1 or 0. A formula's struct is the name in CamelCase.
enum class BinaryFunction { add, subtract, multiply, divide, minimum, maximum, greater };

template <>
inline constexpr auto kNames<BinaryFunction> = std::to_array<std::string_view>(
    {"add", "subtract", "multiply", "divide", "minimum", "maximum", "greater"});

}  // namespace sprintnn
