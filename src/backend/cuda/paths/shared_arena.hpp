// Lets tensors that are never needed at the same time share a block's shared memory.
#pragma once

#include <span>

#include "core/arithmetic.hpp"

namespace sprintnn::cuda {

/// Room that is in use from one stage of a kernel to another, both included. Barriers part the stages.
struct Reservation {
  Index bytes = 0;
  int first = 0;
  int last = 0;
  Index offset = 0;
};

/// Sets the offsets, from `start` on, and returns the end of the last.
Index place_reservations(std::span<Reservation> reservations, Index start);

}  // namespace sprintnn::cuda
