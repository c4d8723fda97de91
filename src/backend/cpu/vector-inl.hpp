// A vector of floats as the `Real` of the shared formulas. Included once for each instruction set.
#if defined(SPRINTNN_CPU_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_VECTOR_INL
#undef SPRINTNN_CPU_VECTOR_INL
#else
#define SPRINTNN_CPU_VECTOR_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "core/arithmetic.hpp"
#include "expr/functions.hpp"
#include "step/step_values.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kTile>;
using Vector = hn::Vec<Floats>;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));
constexpr int kVectorsPerRow = kTile / kLanes;

struct Real {
  Vector v;

  // NOLINTBEGIN(google-explicit-constructor): formulas mix floats and vectors freely.
  HWY_INLINE Real(Vector vector) : v(vector) {}
  HWY_INLINE Real(float value) : v(hn::Set(Floats(), value)) {}
  // NOLINTEND(google-explicit-constructor)
};

using Condition = hn::Mask<Floats>;

HWY_INLINE Real load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Real value, float* to) { hn::StoreU(value.v, Floats(), to); }
HWY_INLINE Real operator+(Real a, Real b) { return hn::Add(a.v, b.v); }
HWY_INLINE Real operator-(Real a, Real b) { return hn::Sub(a.v, b.v); }
HWY_INLINE Real operator*(Real a, Real b) { return hn::Mul(a.v, b.v); }
HWY_INLINE Real operator/(Real a, Real b) { return hn::Div(a.v, b.v); }
HWY_INLINE Real operator-(Real a) { return hn::Neg(a.v); }
HWY_INLINE Condition operator<(Real a, Real b) { return hn::Lt(a.v, b.v); }
HWY_INLINE Condition operator>(Real a, Real b) { return hn::Gt(a.v, b.v); }
HWY_INLINE Real select(Condition condition, Real yes, Real no) {
  return hn::IfThenElse(condition, yes.v, no.v);
}
HWY_INLINE Real abs(Real x) { return hn::Abs(x.v); }
HWY_INLINE Real max(Real a, Real b) { return hn::Max(a.v, b.v); }
HWY_INLINE Real sqrt(Real x) { return hn::Sqrt(x.v); }
HWY_INLINE Real exp(Real x) { return hn::Exp(Floats(), x.v); }
HWY_INLINE Real log(Real x) { return hn::Log(Floats(), x.v); }
HWY_INLINE Real log1p(Real x) { return hn::Log1p(Floats(), x.v); }
HWY_INLINE Real sin(Real x) { return hn::Sin(Floats(), x.v); }
HWY_INLINE Real cos(Real x) { return hn::Cos(Floats(), x.v); }

/// A minimax rational fit up to 8, where tanh is 1 to the last bit or two. Its relative error, under 4e-7, is
/// that of Highway's at a third of the cost.
HWY_INLINE Real tanh(Real x) {
  const Real z = select(x > 8.0F, 8.0F, select(x < -8.0F, -8.0F, x));
  const Real u = z * z;
  return z * (1.0F + u * (0.134467945F + u * (3.57431266e-3F + u * (2.1939115e-5F + u * 1.52924482e-8F)))) /
         (1.0F + u * (0.467801243F + u * (2.61748023e-2F + u * (3.4157178e-4F + u * 8.54768871e-7F))));
}

HWY_INLINE float sum_of(Real x) { return hn::GetLane(hn::SumOfLanes(Floats(), x.v)); }
HWY_INLINE float max_of(Real x) { return hn::GetLane(hn::MaxOfLanes(Floats(), x.v)); }

/// The lanes of a vector that starts at `column` and lie before `columns`.
HWY_INLINE Condition inside(int column, int columns) {
  return Real(hn::Iota(Floats(), 0)) < static_cast<float>(columns - column);
}

#define SPRINTNN_FORMULA HWY_INLINE
#include "expr/formulas.inl"
#undef SPRINTNN_FORMULA

struct UsersLoss;

// Each list is in the order of its enumeration.
template <class... Formulas>
struct FormulaList {};
using BinaryFunctions = FormulaList<Add, Subtract, Multiply, Divide, Minimum, Maximum, Greater>;
using Losses = FormulaList<CrossEntropy, CrossEntropy, BinaryCrossEntropy, Squared, Absolute, Huber, Poisson,
                           Gamma, Tweedie, Quantile, UsersLoss>;
// Levenberg-Marquardt, which is last, has an engine of its own and never reaches a kernel.
using Optimizers = FormulaList<Sgd, Adam, Adamw, Nesterov, Lbfgs, Lbfgs>;

/// `Routine<Formula>::run` for the formula of `option`.
template <template <class> class Routine, class Enum, class... Formulas>
auto routine_for(Enum option, FormulaList<Formulas...> /*list*/) {
  static_assert(sizeof...(Formulas) == kNames<Enum>.size());
  static constexpr std::array kRoutines{&Routine<Formulas>::run...};
  return kRoutines[static_cast<std::size_t>(option)];
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
