#include "support/allocations.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {
std::atomic<std::size_t> allocations_so_far = 0;

void* count_allocation(void* memory) {
  ++allocations_so_far;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
}  // namespace

// The address sanitizer brings its own, and checks that they are paired.
#ifndef __SANITIZE_ADDRESS__
void* operator new(std::size_t size) { return count_allocation(std::malloc(std::max<std::size_t>(size, 1))); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  const auto unit = static_cast<std::size_t>(alignment);
  return count_allocation(std::aligned_alloc(unit, (size / unit + 1) * unit));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
#endif

std::size_t sprintnn::test::allocations() { return allocations_so_far; }
