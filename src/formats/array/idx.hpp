// The format of MNIST's files.
#pragma once

#include <optional>

#include "formats/array/binary_array.hpp"

namespace sprintnn {

/// Consumes the header if the stream is IDX, and nothing otherwise.
std::optional<ArrayHeader> read_idx_header(InputStream& stream);

}  // namespace sprintnn
