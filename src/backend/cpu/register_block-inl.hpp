// The innermost step of every product, the networks' and the matrices'. Included once for each instruction
// set.
#if defined(SPRINTNN_CPU_REGISTER_BLOCK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_REGISTER_BLOCK_INL
#undef SPRINTNN_CPU_REGISTER_BLOCK_INL
#else
#define SPRINTNN_CPU_REGISTER_BLOCK_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is compiled without this instruction set.
/// Adds one term to a block of sums in registers: the column at `left` times the row `factors`.
template <int kRowStep, class Tag, int kRows, int kVectors>
HWY_INLINE void add_term(Tag tag, const hn::TFromD<Tag>* left, const hn::Vec<Tag> (&factors)[kVectors],
                         hn::Vec<Tag> (&sums)[kRows][kVectors]) {
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row) {
    const auto scalar = hn::Set(tag, left[row * kRowStep]);
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(scalar, factors[v], sums[row][v]);
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
