// NIST's Matrix Market: array and coordinate; real, integer and pattern; general, symmetric and
// skew-symmetric.
#pragma once

#include "formats/matrix/matrix_file.hpp"

namespace sprintnn {

/// Consumes nothing.
bool is_matrix_market(InputStream& stream);

/// The dense matrix. Coordinates that repeat are added up.
MatrixArray<double> read_matrix_market(InputStream& stream);

}  // namespace sprintnn
