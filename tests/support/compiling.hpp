#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "backend/cuda/runtime/compiler.hpp"

namespace sprintnn::test {

/// A few spilt registers are tolerable; an array in local memory is not.
constexpr const char* kTooMuchLocalMemory = "[0-9]{3} bytes (spill stores|stack)";

inline void expect_compiles_cleanly(cuda::Source source, const cuda::Target& target,
                                    const char* too_much = kTooMuchLocalMemory) {
  // Where there is a driver NVRTC has a cache of its own, whose binaries come without their logs.
  source.text += fmt::format("__device__ unsigned never_cached = {}U;\n", std::random_device()());
  const cuda::Binary binary = cuda::compile(source, target);
  EXPECT_THAT(binary.cubin, testing::StartsWith("\177ELF"));
  EXPECT_THAT(binary.log, testing::HasSubstr("registers"));
  EXPECT_THAT(binary.log, testing::Not(testing::HasSubstr("warning")));
  EXPECT_THAT(binary.log, testing::Not(testing::HasSubstr("Performance Loss")));
  EXPECT_THAT(binary.log, testing::Not(testing::ContainsRegex(too_much)));
}

}  // namespace sprintnn::test
