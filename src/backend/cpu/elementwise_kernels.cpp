#include "backend/cpu/elementwise.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/elementwise_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

template <class Formula, int kArguments>
HWY_INLINE Sloped evaluate(Real z, [[maybe_unused]] std::array<float, 2> arguments) {
  if constexpr (kArguments == 0) {
    return Formula::at(z);
  } else {
    return Formula::at(z, arguments[0], arguments[1]);
  }
}

template <class Formula, int kArguments>
void apply_unary(const float* inputs, float* outputs, float* HWY_RESTRICT slopes, Index count,
                 std::array<float, 2> arguments) {
  for (Index i = 0; i < count; i += kLanes) {
    const Sloped result = evaluate<Formula, kArguments>(load(inputs + i), arguments);
    store(result.value, outputs + i);
    if (slopes != nullptr) store(result.slope, slopes + i);
  }
}

template <class Formula>
struct ApplyBinary {
  static void run(const float* left, const float* right, float* result, Index count) {
    for (Index i = 0; i < count; i += kLanes) store(Formula::at(load(left + i), load(right + i)), result + i);
  }
};

}  // namespace

UnaryRoutine::Run unary_routine_here(UnaryFunction::Kind kind) {
#define SPRINTNN_ROUTINE(enumerator, name, formula, arguments) &apply_unary<formula, arguments>,
  static constexpr std::array kRoutines{SPRINTNN_UNARY_FUNCTIONS(SPRINTNN_ROUTINE)};
#undef SPRINTNN_ROUTINE
  return kRoutines.at(static_cast<std::size_t>(kind));
}

BinaryRoutine binary_routine_here(BinaryFunction function) {
  return routine_for<ApplyBinary>(function, BinaryFunctions());
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(unary_routine_here);
HWY_EXPORT(binary_routine_here);

UnaryRoutine::UnaryRoutine(const UnaryFunction& function)
    : user_(function.user.get()),
      run_(user_ != nullptr ? nullptr : HWY_DYNAMIC_DISPATCH(unary_routine_here)(function.kind)),
      arguments_(function.arguments) {}

BinaryRoutine binary_routine(BinaryFunction function) {
  return HWY_DYNAMIC_DISPATCH(binary_routine_here)(function);
}

}  // namespace sprintnn::cpu
#endif
