// In the command, every allocation that fails says its size. A library may not replace these operators.
#include <algorithm>
#include <cstdlib>
#include <new>

#include "core/memory.hpp"

// The address sanitizer brings its own, and checks that they are paired.
#ifndef __SANITIZE_ADDRESS__
[[gnu::noinline]] void* operator new(std::size_t size) {
  return sprintnn::allocate_checked(size, [=] { return std::malloc(std::max<std::size_t>(size, 1)); });
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
#endif
