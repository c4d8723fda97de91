// The networks of the list of cases that `--network` cannot spell. Each adds its nodes to the inputs.
#pragma once

#include "net/network.hpp"

namespace sprintnn::test {

/// Every function of one value and of two, with slices and a constant. It gives 3 outputs.
void add_arithmetic_on_rows(Network& network);
/// Adds the same functions, on pictures of 2 × 5 × 4.
void add_arithmetic_on_maps(Network& network);

/// For 60 inputs, of which it leaves out some before its numbers and some after them.
void add_periodic_with_gaps(Network& network);

}  // namespace sprintnn::test
