#pragma once

#include "expr/expression.hpp"
#include "net/network.hpp"

namespace sprintnn {

/// Adds nodes that compute an expression of one value, and returns the last. `variable` gives the node of
/// each variable. Throws `OptionError` for a function that no node computes.
NodeId add_expression(Network& network, const expr::Expr& expression,
                      const std::function<NodeId(int)>& variable);

}  // namespace sprintnn
