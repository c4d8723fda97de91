#include "core/float_mode.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace sprintnn {

#ifdef __x86_64__

// The SSE control word alone: saving the whole environment would dominate a one-row prediction.
ScopedFloatMode::ScopedFloatMode() : saved_(_mm_getcsr()) {
  constexpr unsigned kDenormalsAreZero = 0x40;
  _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kDenormalsAreZero);
}

ScopedFloatMode::~ScopedFloatMode() { _mm_setcsr(saved_); }

#else

ScopedFloatMode::ScopedFloatMode() {
  std::feholdexcept(&saved_);
  std::fesetround(FE_TONEAREST);
#ifdef __aarch64__
  constexpr unsigned long kFlushToZero = 1UL << 24U;
  unsigned long control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | kFlushToZero));
#endif
}

ScopedFloatMode::~ScopedFloatMode() { std::fesetenv(&saved_); }

#endif

}  // namespace sprintnn
