// .npy and IDX arrays as tables.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "data/request.hpp"
#include "formats/array/binary_array.hpp"

namespace sprintnn {

/// Consumes the header if the stream is in either format, and nothing otherwise.
std::optional<ArrayHeader> read_array_header(InputStream& stream);

/// Hands over the array's rows, some at a time.
void read_array_rows(InputStream& stream, const ArrayHeader& array,
                     const std::function<void(std::vector<double>&)>& take);

Table read_array(InputStream& stream, const ArrayHeader& array, const TableRequest& request);

}  // namespace sprintnn
