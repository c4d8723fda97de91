// The one rule by which an array's axes become a picture's, in training and in prediction.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/table.hpp"

namespace sprintnn {

/// The header of an array of this shape, whose first axis holds the rows.
Header array_header(std::span<const Index> shape);

/// Moves the channels of an array's rows to the front, if its shape alone shows that they are last. The
/// values are bytes, floats or doubles, in the array's own order.
template <class Value>
void put_channels_first(Header& header, std::vector<Value>& values);

/// A copy of `table` whose values are reordered to make pictures of that shape, with a note that says so.
/// Nothing if they already do, or if its rows are flat. Throws `DataError` unless a row is channels, height
/// and width, or height, width and channels; axes of size 1 may be left out, and height and width may be one
/// axis.
std::optional<Table> arranged_as(const Table& table, const MapShape& picture);

}  // namespace sprintnn
