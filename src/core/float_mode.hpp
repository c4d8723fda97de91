#pragma once

#include <cfenv>

namespace sprintnn {

/// While it lives, this thread rounds to nearest, traps nothing and flushes denormals to zero; then the
/// caller's mode and flags return. A decaying Adam moment would otherwise slow every step manyfold.
class ScopedFloatMode {
 public:
  ScopedFloatMode();
  ~ScopedFloatMode();
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

 private:
#ifdef __x86_64__
  unsigned saved_;
#else
  std::fenv_t saved_{};
#endif
};

}  // namespace sprintnn
