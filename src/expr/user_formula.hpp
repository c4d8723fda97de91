// An activation or a loss that a user has written as an expression.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "expr/program.hpp"

namespace sprintnn::expr {

/// Its first variable is what a network gives it. A loss also has the target, and the number of the column.
struct UserFormula {
  UserFormula(std::string_view given, const Expr& expression, bool in_float64 = false);

  /// For files and messages. It has been parsed, so it has only the language's own characters.
  std::string text;
  Expr value;
  /// It gives the value, and then its slope by the first variable.
  Program program;
  /// It takes differences of large numbers, so a GPU must compute it in float64, as a CPU always does.
  bool needs_float64;
};

/// Null for a built-in function. Two are equal if they compute the same.
struct SharedFormula : std::shared_ptr<const UserFormula> {
  bool operator==(const SharedFormula& other) const;
};

/// Whether the text has this name as a whole word.
bool mentions(std::string_view text, std::string_view name);

/// Both throw `OptionError`. An activation is in `z`, and a loss in `prediction` and `target`.
SharedFormula parse_user_activation(std::string_view text);
SharedFormula parse_user_loss(std::string_view text);

}  // namespace sprintnn::expr
