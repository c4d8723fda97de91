// Functions of one or two values, on runs of floats that fill whole lines of 16. The formulas are compiled
// here alone, and the kernels on rows, on maps and on single rows all call them.
#pragma once

#include "core/arithmetic.hpp"
#include "expr/functions.hpp"

namespace sprintnn::cpu {

/// A function with its routine for the processor's instruction set.
class UnaryRoutine {
 public:
  using Run = void (*)(const float* inputs, float* outputs, float* slopes, Index count,
                       std::array<float, 2> arguments);

  explicit UnaryRoutine(const UnaryFunction& function);

  /// `outputs` may be `inputs`, and `slopes` may be null.
  void operator()(const float* inputs, float* outputs, float* slopes, Index count) const {
    run_(inputs, outputs, slopes, count, arguments_);
  }

 private:
  Run run_;
  std::array<float, 2> arguments_;
};

using BinaryRoutine = void (*)(const float* left, const float* right, float* result, Index count);

BinaryRoutine binary_routine(BinaryFunction function);

}  // namespace sprintnn::cpu
