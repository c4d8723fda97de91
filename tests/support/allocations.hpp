#pragma once

#include <cstddef>

namespace sprintnn::test {

/// The calls of `new` on this thread so far. It stays 0 under the address sanitizer.
std::size_t allocations();

}  // namespace sprintnn::test
