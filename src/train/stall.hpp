#pragma once

#include <cmath>

namespace sprintnn {

/// How long a training has gone without gain. A checkpoint holds it.
struct Stall {
  /// Of the losses, or the held-out scores, of the epochs so far.
  double lowest = HUGE_VAL;
  /// Those in a row that have not come below `lowest` by the tolerance.
  int epochs = 0;
  /// The peak rate, as far as `RateSchedule::adaptive` has lowered it.
  double rate = 0;
};

}  // namespace sprintnn
