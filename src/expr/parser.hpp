// Reads users' expressions. docs/equations.md gives the language.
#pragma once

#include <optional>
#include <string_view>

#include "expr/expression.hpp"

namespace sprintnn::expr {

constexpr std::size_t kLongestExpression = 2000;
constexpr int kDeepestExpression = 50;

/// What the names in an expression stand for, besides `pi` and the functions.
struct Names {
  /// Gives nothing for a name that is unknown.
  std::function<std::optional<Expr>(std::string_view)> find = {};
  /// Ends the message about such a name, as in "use x or t".
  std::string advice = {};
};

/// Throws `OptionError` with the mistake and its position.
Expr parse(std::string_view text, const Names& names);

/// Whether a text is a letter and then letters, digits and underscores. Any character beyond ASCII that is a
/// letter counts.
bool is_name(std::string_view text);
/// Whether the language has its own meaning for a name.
bool is_reserved(std::string_view name);

}  // namespace sprintnn::expr
