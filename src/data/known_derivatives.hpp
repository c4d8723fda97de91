#pragma once

#include <span>

#include "data/table.hpp"

namespace sprintnn {

/// `roles_for_training` has `count` columns of derivatives read as further targets, which keep float64. This
/// makes them the table's derivatives, by their names.
Table with_derivatives_apart(Table table, std::size_t count);

/// `values` is [row][target][feature].
void set_derivatives(Table& table, std::span<const double> values);

}  // namespace sprintnn
