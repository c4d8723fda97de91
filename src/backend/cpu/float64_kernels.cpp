#include "backend/cpu/float64_kernels.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/float64_kernels.cpp"
#include <hwy/foreach_target.h>
// Highway's other headers must follow that one.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// A few dozen registers of this length fit the first-level cache.
constexpr Index kRegisterLength = 128;
using Doubles = hn::CappedTag<double, 8>;
constexpr auto kDoubleLanes = static_cast<Index>(hn::MaxLanes(Doubles()));

HWY_INLINE void load_variable(Strided<const double> from, Index first, Index count, double* to) {
  if (from.stride == 1) {
    std::copy_n(from.first + first, count, to);
  } else {
    for (Index i = 0; i < count; ++i) to[i] = from.first[(first + i) * from.stride];
  }
}

/// Highway's functions hold only within a range. Other arguments, and the rarer functions, go through the C
/// library.
HWY_INLINE void run_operator(expr::Operator op, const double* a, const double* b, const double* c,
                             Index count, double* result) {
  const Doubles d;
  const auto for_vectors = [&](auto function) HWY_ATTR {
    for (Index i = 0; i < count; i += kDoubleLanes)
      hn::StoreU(function(hn::LoadU(d, a + i), hn::LoadU(d, b + i)), d, result + i);
  };
  const auto lies_within = [&](double low, double high) HWY_ATTR {
    bool all = true;
    for (Index i = 0; i < count; ++i) all &= a[i] >= low && a[i] <= high;
    return all;
  };
  using enum expr::Operator;
  if (op == exp && lies_within(-700, 700))
    return for_vectors([&](auto x, auto /*unused*/) HWY_ATTR { return hn::Exp(d, x); });
  if (op == log && lies_within(1e-300, 1e300))
    return for_vectors([&](auto x, auto /*unused*/) HWY_ATTR { return hn::Log(d, x); });
  if (op == log1p && lies_within(0, 1e300))
    return for_vectors([&](auto x, auto /*unused*/) HWY_ATTR { return hn::Log1p(d, x); });
  if (op == sin && lies_within(-3e4, 3e4))
    return for_vectors([&](auto x, auto /*unused*/) HWY_ATTR { return hn::Sin(d, x); });
  if (op == cos && lies_within(-3e4, 3e4))
    return for_vectors([&](auto x, auto /*unused*/) HWY_ATTR { return hn::Cos(d, x); });
  switch (op) {
    case abs:
      return for_vectors([](auto x, auto /*unused*/) HWY_ATTR { return hn::Abs(x); });
    case sqrt:
      return for_vectors([](auto x, auto /*unused*/) HWY_ATTR { return hn::Sqrt(x); });
    case less:
      return for_vectors([&](auto x, auto y)
                             HWY_ATTR { return hn::IfThenElseZero(hn::Lt(x, y), hn::Set(d, 1)); });
    case select:
      for (Index i = 0; i < count; i += kDoubleLanes) {
        const auto is_zero = hn::Eq(hn::LoadU(d, a + i), hn::Zero(d));
        hn::StoreU(hn::IfThenElse(is_zero, hn::LoadU(d, c + i), hn::LoadU(d, b + i)), d, result + i);
      }
      return;
    case add:
      return for_vectors([](auto x, auto y) HWY_ATTR { return hn::Add(x, y); });
    case subtract:
      return for_vectors([](auto x, auto y) HWY_ATTR { return hn::Sub(x, y); });
    case multiply:
      return for_vectors([](auto x, auto y) HWY_ATTR { return hn::Mul(x, y); });
    case divide:
      return for_vectors([](auto x, auto y) HWY_ATTR { return hn::Div(x, y); });
    case tanh:
      return for_vectors([&](auto x, auto /*unused*/)
                             HWY_ATTR { return hn::IfThenElse(hn::Eq(x, x), hn::Tanh(d, x), x); });
    default:
      for (Index i = 0; i < count; ++i) result[i] = expr::compute(op, a[i], b[i], c[i]);
  }
}

void add_results_here(const expr::Program& program, std::span<const Strided<const double>> variables,
                      std::span<const Strided<double>> sums, Index rows) {
  thread_local std::vector<double> memory;
  memory.resize(std::max<std::size_t>(memory.size(), program.registers * kRegisterLength));
  const auto at = [registers = memory.data()](int number) { return registers + number * kRegisterLength; };
  for (Index first = 0; first < rows; first += kRegisterLength) {
    const Index count = std::min(kRegisterLength, rows - first);
    for (const auto& [op, result, operands, value] : program.instructions) {
      if (op == expr::Operator::constant) {
        std::fill_n(at(result), count, value);
      } else if (op == expr::Operator::variable) {
        load_variable(variables[static_cast<std::size_t>(value)], first, count, at(result));
      } else {
        run_operator(op, at(operands[0]), at(operands[1]), at(operands[2]), count, at(result));
      }
    }
    for (std::size_t result = 0; result < program.results.size(); ++result) {
      const double* const from = at(program.results[result]);
      const auto [to, stride] = sums[result];
      for (Index i = 0; i < count; ++i) to[(first + i) * stride] += from[i];
    }
  }
}

void outer_products_here(const OuterProducts& job) {
  const Doubles d;
  const Index whole = job.inputs / kDoubleLanes * kDoubleLanes;
  for (Index row = 0; row < job.rows; ++row) {
    for (Index unit = 0; unit < job.units; ++unit) {
      double* const to = job.products.first + row * job.products.stride + unit * job.inputs;
      const auto delta = [&](Index stream) {
        return job.deltas[(stream * job.rows + row) * job.units + unit];
      };
      const auto input = [&](Index stream) { return job.values + (stream * job.rows + row) * job.inputs; };
      for (Index i = 0; i < whole; i += kDoubleLanes) {
        auto sum = hn::Zero(d);
        for (Index stream = 0; stream < job.streams; ++stream)
          sum = hn::MulAdd(hn::Set(d, delta(stream)), hn::LoadU(d, input(stream) + i), sum);
        hn::StoreU(sum, d, to + i);
      }
      for (Index i = whole; i < job.inputs; ++i) {
        to[i] = 0;
        for (Index stream = 0; stream < job.streams; ++stream) to[i] += delta(stream) * input(stream)[i];
      }
    }
  }
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(add_results_here);
HWY_EXPORT(outer_products_here);

void add_results(const expr::Program& program, std::span<const Strided<const double>> variables,
                 std::span<const Strided<double>> sums, Index rows) {
  HWY_DYNAMIC_DISPATCH(add_results_here)(program, variables, sums, rows);
}

void outer_products(const OuterProducts& job) { HWY_DYNAMIC_DISPATCH(outer_products_here)(job); }

}  // namespace sprintnn::cpu
#endif
