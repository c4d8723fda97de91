// Functions of one or two values, on runs of floats that fill whole lines of 16. The formulas are compiled
// here alone, and the kernels on rows, on maps and on single rows all call them.
#pragma once

#include "core/arithmetic.hpp"
#include "expr/functions.hpp"

namespace sprintnn::cpu {

/// A tile at a time, in float64. `values` may be one of the variables, and `slopes` may be null.
void run_user_formula(const expr::UserFormula& formula, std::span<const float* const> variables,
                      float* values, float* slopes, Index count);

/// A function with its routine for the processor's instruction set. The function must outlive it.
class UnaryRoutine {
 public:
  using Run = void (*)(const float* inputs, float* outputs, float* slopes, Index count,
                       std::array<float, 2> arguments);

  explicit UnaryRoutine(const UnaryFunction& function);

  /// `outputs` may be `inputs`, and `slopes` may be null.
  void operator()(const float* inputs, float* outputs, float* slopes, Index count) const {
    if (user_ != nullptr) return run_user_formula(*user_, {&inputs, 1}, outputs, slopes, count);
    run_(inputs, outputs, slopes, count, arguments_);
  }

 private:
  const expr::UserFormula* user_;
  Run run_;
  std::array<float, 2> arguments_;
};

using BinaryRoutine = void (*)(const float* left, const float* right, float* result, Index count);

BinaryRoutine binary_routine(BinaryFunction function);

}  // namespace sprintnn::cpu
