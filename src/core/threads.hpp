#pragma once

namespace sprintnn {

/// The cores that this process can keep busy: its affinity, capped by its container's quota.
int usable_cores();

/// `requested` if it is positive, else `OMP_NUM_THREADS`, else `usable_cores()`.
int thread_count(int requested);

}  // namespace sprintnn
