#pragma once

#include "tools/bench/matrix_sweep.hpp"
#include "tools/report/sweep_page.hpp"

namespace sprintnn::report {

/// In plain words, at which sizes each contender beats its natural rival, ties with it, or loses.
std::vector<std::string> break_even_sentences(const bench::MatrixResults& results,
                                              bench::MatrixOperation operation);

SweepPage matrix_page(const bench::MatrixSweep& sweep, const bench::MatrixResults& results);

/// Writes the files of headerless "size seconds" lines for the operation and contender of `row`, if it has
/// any.
void write_split_files(const std::filesystem::path& folder, const bench::MatrixResults& results,
                       const bench::MatrixTiming& row);

}  // namespace sprintnn::report
