#pragma once

#include <cstddef>

namespace sprintnn::test {

/// The calls of `new` on all threads so far. It stays 0 under the address sanitizer.
std::size_t allocations();

}  // namespace sprintnn::test
