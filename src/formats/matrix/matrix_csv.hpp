#pragma once

#include "formats/matrix/matrix_file.hpp"

namespace sprintnn {

/// A row a line, at full float64 precision. Commas, semicolons, tabs or spaces part the numbers. Lines that
/// start with # are skipped, and so are lines of words above the first row.
MatrixArray<double> read_csv_matrix(InputStream& stream);

}  // namespace sprintnn
