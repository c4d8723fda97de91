// NumPy's format, versions 1 to 3.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "formats/array/binary_array.hpp"

namespace sprintnn {

/// Consumes the header if the stream is .npy, and nothing otherwise.
std::optional<ArrayHeader> read_npy_header(InputStream& stream);

/// What precedes the values of a row-major, little-endian array. `type` is NumPy's, such as "<f4".
std::string npy_header(std::string_view type, std::span<const Index> shape);

}  // namespace sprintnn
