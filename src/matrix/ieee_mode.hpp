#pragma once

#include <cfenv>

namespace sprintnn {

/// While it lives, this thread rounds to nearest, traps nothing and keeps denormals; then the caller's mode
/// and flags return. Unlike a network's weights, a matrix may be tiny on purpose.
class ScopedIeeeMode {
 public:
  ScopedIeeeMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~ScopedIeeeMode() { std::fesetenv(&saved_); }
  ScopedIeeeMode(const ScopedIeeeMode&) = delete;
  ScopedIeeeMode& operator=(const ScopedIeeeMode&) = delete;

 private:
  std::fenv_t saved_{};
};

}  // namespace sprintnn
