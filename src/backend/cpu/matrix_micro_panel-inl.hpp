// A micro-panel of a few rows times a block that is packed in column panels of two vectors: the product
// behind both the multiply and the inverse. Included once for each instruction set.
#if defined(SPRINTNN_CPU_MATRIX_MICRO_PANEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_MATRIX_MICRO_PANEL_INL
#undef SPRINTNN_CPU_MATRIX_MICRO_PANEL_INL
#else
#define SPRINTNN_CPU_MATRIX_MICRO_PANEL_INL
#endif

#include <hwy/cache_control.h>

#include <algorithm>

#include "backend/cpu/matrix_kernels.hpp"
#include "backend/cpu/register_block-inl.hpp"
#include "matrix/views.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

template <class T>
using Elements = hn::CappedTag<T, kLine<T>>;
template <class T>
constexpr Index kWidth = hn::MaxLanes(Elements<T>());
template <class T>
constexpr Index kColumnPanel = 2 * kWidth<T>;
/// The sums fill three quarters of the registers, of which AVX-512 and Arm have 32.
constexpr int kMicroPanelRows = kWidth<float> == 16 || HWY_ARCH_ARM_A64 ? 12 : 6;

template <class T>
HWY_INLINE void copy_row(const T* from, Index step, Index count, T* to) {
  const Elements<T> tag;
  Index done = 0;
  if (step == 1) {
    for (; done + kWidth<T> <= count; done += kWidth<T>)
      hn::Store(hn::LoadU(tag, from + done), tag, to + done);
  }
  for (; done < count; ++done) to[done] = from[done * step];
}

/// Each column panel holds its rows one after another, and the last is padded with zeros.
template <class T>
HWY_NOINLINE void pack_column_panels(const MatrixView<T> block, T* packed) {
  constexpr Index kRowsAtOnce = 8;
  const Elements<T> tag;
  for (Index first = 0; first < block.rows; first += kRowsAtOnce) {
    const Index end = std::min<Index>(first + kRowsAtOnce, block.rows);
    for (Index column = 0; column < block.columns; column += kColumnPanel<T>) {
      T* to = packed + column * block.rows + first * kColumnPanel<T>;
      const Index count = std::min<Index>(kColumnPanel<T>, block.columns - column);
      const bool whole = count == kColumnPanel<T> && block.column_stride == 1;
      for (Index row = first; row < end; ++row, to += kColumnPanel<T>) {
        const T* const from = &entry(block, row, column);
        hwy::Prefetch(from + kRowsAtOnce * block.row_stride);
        hn::Store(whole ? hn::LoadU(tag, from) : hn::Zero(tag), tag, to);
        hn::Store(whole ? hn::LoadU(tag, from + kWidth<T>) : hn::Zero(tag), tag, to + kWidth<T>);
        if (!whole) copy_row(from, block.column_stride, count, to);
      }
    }
  }
}

template <class T>
struct MicroPanelProduct {
  const T* left;  ///< `kMicroPanelRows` rows, `kMicroPanelStride` apart.
  const T* right;
  Index depth;
  T* result;
  Index result_stride;
  Index rows;
  Index columns;
  bool adds;  ///< To what `result` holds.
  /// The rows that will become the next micro-panel, to be fetched meanwhile; or null.
  const T* next = nullptr;
  Index next_stride = 0;
  Index next_columns = 0;
};

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is compiled without this instruction set.
template <int kVectors, class T>
HWY_INLINE void multiply_column_panel(const T* left, const T* right, Index depth, T* result, Index stride,
                                      bool adds) {
  // Only AVX-512 outruns the processor's own prefetcher.
  constexpr bool kPrefetches = kWidth<T> == kLine<T>;
  constexpr Index kPrefetchTerms = 16;
  const Elements<T> tag;
  hn::Vec<Elements<T>> sums[kMicroPanelRows][kVectors];
#pragma GCC unroll 16
  for (int row = 0; row < kMicroPanelRows; ++row) {
    hwy::Prefetch(result + row * stride + kVectors * kWidth<T> - 1);
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(tag);
  }
#pragma GCC unroll 4
  for (const T* const end = left + depth; left != end; ++left, right += kColumnPanel<T>) {
    hn::Vec<Elements<T>> factors[kVectors];
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      if (kPrefetches) hwy::Prefetch(right + kPrefetchTerms * kColumnPanel<T> + v * kWidth<T>);
      factors[v] = hn::Load(tag, right + v * kWidth<T>);
    }
    add_term<kMicroPanelStride<T>>(tag, left, factors, sums);
  }
#pragma GCC unroll 16
  for (int row = 0; row < kMicroPanelRows; ++row, result += stride) {
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      T* const to = result + v * kWidth<T>;
      hn::StoreU(adds ? hn::Add(sums[row][v], hn::LoadU(tag, to)) : sums[row][v], tag, to);
    }
  }
}

/// Up to a column panel of columns from `column`, where the block of registers may reach beyond the result.
template <class T>
HWY_NOINLINE void multiply_edge(const MicroPanelProduct<T>& product, Index column) {
  const Elements<T> tag;
  HWY_ALIGN T block[kMicroPanelRows * kColumnPanel<T>]{};
  const Index count = std::min(kColumnPanel<T>, product.columns - column);
  const T* const right = product.right + column * product.depth;
  if (count > kWidth<T>) {
    multiply_column_panel<2>(product.left, right, product.depth, block, kColumnPanel<T>, false);
  } else {
    multiply_column_panel<1>(product.left, right, product.depth, block, kColumnPanel<T>, false);
  }
  for (Index row = 0; row < product.rows; ++row) {
    const T* const from = block + row * kColumnPanel<T>;
    T* const to = product.result + row * product.result_stride + column;
    Index i = 0;
    for (; i + kWidth<T> <= count; i += kWidth<T>) {
      const auto sum = hn::Load(tag, from + i);
      hn::StoreU(product.adds ? hn::Add(sum, hn::LoadU(tag, to + i)) : sum, tag, to + i);
    }
    for (; i < count; ++i) to[i] = product.adds ? to[i] + from[i] : from[i];
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

template <class T>
HWY_NOINLINE void multiply_micro_panel(const MicroPanelProduct<T>& given) {
  // A copy stays in registers, where the stores below could otherwise alias it.
  const MicroPanelProduct<T> product = given;
  const Index to_fetch = product.next != nullptr ? product.next_columns : 0;
  const Index fetch_each = to_fetch > 0 ? ceil_div(to_fetch, ceil_div(product.columns, kColumnPanel<T>)) : 0;
  Index fetched = 0;
  for (Index column = 0, due = fetch_each; column < product.columns;
       column += kColumnPanel<T>, due += fetch_each) {
    for (; fetched < due; fetched += kLine<T>) {
      for (int row = 0; row < kMicroPanelRows; ++row)
        hwy::Prefetch(product.next + row * product.next_stride + fetched);
    }
    if (product.rows == kMicroPanelRows && column + kColumnPanel<T> <= product.columns) {
      multiply_column_panel<2>(product.left, product.right + column * product.depth, product.depth,
                               product.result + column, product.result_stride, product.adds);
    } else {
      multiply_edge(given, column);
    }
  }
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
