#pragma once

#include "formats/matrix/matrix_file.hpp"

namespace sprintnn {

/// A row a line, at full float64 precision, read as a table whose every cell must be a number. `notes`
/// receives what was skipped or guessed.
MatrixArray<double> read_csv_matrix(InputStream& stream, const TextOptions& options,
                                    std::vector<std::string>& notes);

}  // namespace sprintnn
