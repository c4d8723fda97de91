// Linux grants memory that it lacks, and kills the process that then uses it. So large requests ask first.
#pragma once

#include <cstddef>

namespace sprintnn {

/// Throws a `std::bad_alloc` whose message says how much was needed.
[[noreturn]] void fail_out_of_memory(std::size_t bytes);

/// Does that if `bytes` is large, and more than the machine or the container has left.
void require_memory(std::size_t bytes);

/// Returns what `allocate()` does, unless that is null or there is no room for `bytes`.
template <class Allocate>
auto allocate_checked(std::size_t bytes, Allocate allocate) {
  require_memory(bytes);
  auto memory = allocate();
  if (!memory) fail_out_of_memory(bytes);
  return memory;
}

}  // namespace sprintnn
