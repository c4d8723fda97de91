// The vector routines of a least-squares fit, which works in float64.
#pragma once

#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "expr/program.hpp"

namespace sprintnn::cpu {

/// A place for each row. With a stride of 0, all the rows share one.
template <class Number>
struct Strided {
  Number* first = nullptr;
  Index stride = 1;
};

/// Adds each of the program's results to `sums`, and runs each instruction on a tile of rows at once. It
/// reads only the variables that the program names.
void add_results(const expr::Program& program, std::span<const Strided<const double>> variables,
                 std::span<const Strided<double>> sums, Index rows);

/// For each row, the sum over the streams of the outer product of its deltas and its values: that row's own
/// gradient by a dense layer's weights.
struct OuterProducts {
  Index streams;
  Index rows;
  Index units;
  Index inputs;
  const double* deltas;  ///< As [stream][row][unit].
  const double* values;  ///< As [stream][row][input].
  Strided<double> products;
};

void outer_products(const OuterProducts& job);

}  // namespace sprintnn::cpu
