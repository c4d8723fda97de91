// The shared formulas, on one float at a time.
#pragma once

#include "step/step_values.hpp"

namespace sprintnn::cuda {
namespace formula {

using Real = float;

inline float select(bool condition, float yes, float no) { return condition ? yes : no; }
inline float abs(float x) { return fabsf(x); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline float sqrt(float x) { return sqrtf(x); }
inline float exp(float x) { return expf(x); }
inline float log(float x) { return logf(x); }
inline float log1p(float x) { return log1pf(x); }
inline float tanh(float x) { return tanhf(x); }
// sinf's range reduction needs a stack frame. Dividing by pi costs no more than x's own rounding did.
inline float sin(float x) { return sinpif(x * 0.318309886F); }
inline float cos(float x) { return cospif(x * 0.318309886F); }

#define SPRINTNN_FORMULA __forceinline__
#include "expr/formulas.inl"
#undef SPRINTNN_FORMULA

}  // namespace formula

/// A formula that takes two arguments after z, which are given as the bits of floats.
template <class Formula, unsigned First, unsigned Second>
struct WithArguments {
  static __forceinline__ auto at(float z) {
    return Formula::at(z, __uint_as_float(First), __uint_as_float(Second));
  }
};

/// A loss as a function of the output's column too. The columns take its arguments, if it has any, in turn.
/// Those are given as the bits of floats.
template <class Formula, unsigned... Arguments>
struct LossByColumn {
  static constexpr bool kSoftmax = Formula::kSoftmax;
  static __forceinline__ formula::Sloped at(float output, float target, [[maybe_unused]] int column) {
    if constexpr (sizeof...(Arguments) == 0) {
      return Formula::at(output, target);
    } else {
      // An array would be indexed at run time, and so need a stack frame.
      int left = column % static_cast<int>(sizeof...(Arguments));
      unsigned bits = 0;
      ((bits = left-- == 0 ? Arguments : bits), ...);
      return Formula::at(output, target, __uint_as_float(bits));
    }
  }
};

/// The base of the structs that are generated for users' expressions.
struct UserFormula {
  static constexpr bool kSoftmax = false;
};

constexpr float kLowest = -3.4e38F;

}  // namespace sprintnn::cuda
