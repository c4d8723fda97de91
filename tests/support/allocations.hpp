#pragma once

#include <gtest/gtest.h>

#include <cstddef>

namespace sprintnn::test {

/// The calls of `new` on all threads so far. It stays 0 under the address sanitizer.
std::size_t allocations();

/// Call it last, so that the test's other checks run in every build.
inline void skip_if_allocations_are_not_counted() {
  if (allocations() == 0) GTEST_SKIP() << "this build cannot count allocations";
}

}  // namespace sprintnn::test
