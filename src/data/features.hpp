// What is decided about the features once all of a table's rows are known.
#pragma once

#include <span>
#include <string_view>

#include "data/table.hpp"

namespace sprintnn {

/// Such as "id", "PassengerId" or "row_id". A column of whole numbers that never repeat is an identifier only
/// under such a name, since days and years do not repeat either.
bool names_identifier(std::string_view name);

/// Why a column of words teaches nothing, or empty if it may. `characters` is the length of all its cells.
std::string_view reason_to_leave_out(Index cells, Index distinct, Index characters);

/// Gives the categories in `values` the codes of their sorted order, merged as the table's reading says and
/// without those that no row has. With `judge`, it then removes the columns that teach nothing. Returns the
/// values that remain, which start `values`.
std::span<float> settle_features(Table& table, std::span<float> values, bool judge);

}  // namespace sprintnn
