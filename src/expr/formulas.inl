// The formulas that the CPU and CUDA back ends share. Each includes this file inside its own namespace, so
// there is no include guard. It must first define:
//   Real, a float or a vector of them, with arithmetic, comparisons and conversion from float;
//   select(condition, a, b), abs, max, sqrt, exp, log, log1p, tanh, sin and cos on Real;
//   SPRINTNN_FORMULA, the attributes of an inlined function.

/// A function's value and its derivative.
struct Sloped {
  Real value;
  Real slope;
};

SPRINTNN_FORMULA Real logistic(Real z) { return 0.5F * tanh(0.5F * z) + 0.5F; }

/// log(1 + exp(z)) without overflow. `max` would turn NaN into 0.
SPRINTNN_FORMULA Real soft_positive(Real z) { return select(z < 0.0F, 0.0F, z) + log1p(exp(-abs(z))); }

constexpr float kLargestFloat = 3.40282347e38F;

/// Brings z into [low, high], and lets NaN through.
SPRINTNN_FORMULA Real limit(Real z, float low, float high) {
  return select(z < low, low, select(z > high, high, z));
}

#include "expr/activations.inl"
#include "expr/arithmetic.inl"
#include "expr/losses.inl"
#include "expr/optimizers.inl"
#include "expr/periodic.inl"
