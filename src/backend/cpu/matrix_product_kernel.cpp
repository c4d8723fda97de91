// One thread's part of a product. Each sum has a fixed order, whatever the parts.
#include "backend/cpu/matrix_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/matrix_product_kernel.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/matrix_micro_panel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE void pack_micro_panel(const MatrixView<T> rows, T* micro_panel) {
  if (rows.row_stride == 1 && rows.rows == kMicroPanelRows) {
    for (Index term = 0; term < rows.columns; ++term) {
      const T* const from = &entry(rows, 0, term);
      hwy::Prefetch(from + 2 * kMicroPanelRows + kLine<T>);
      for (int row = 0; row < kMicroPanelRows; ++row)
        micro_panel[row * kMicroPanelStride<T> + term] = from[row];
    }
    return;
  }
  for (Index row = 0; row < rows.rows; ++row)
    copy_row(&entry(rows, row, 0), rows.column_stride, rows.columns,
             micro_panel + row * kMicroPanelStride<T>);
  // Leftovers could be slow denormals.
  for (Index row = rows.rows; row < kMicroPanelRows; ++row)
    std::fill_n(micro_panel + row * kMicroPanelStride<T>, rows.columns, T{0});
}

template <class T>
void multiply_by_micro_panels(const ProductPart<T>& part) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array is compiled without this instruction set.
  HWY_ALIGN T micro_panel[kMicroPanelRows * kMicroPanelStride<T>];
  const MatrixView<T>& left = part.left;
  const Index even_depth = ceil_div<Index>(left.columns, ceil_div<Index>(left.columns, kPackedDepth));
  for (Index term = 0; term < left.columns; term += even_depth) {
    const Index depth = std::min<Index>(even_depth, left.columns - term);
    pack_column_panels(submatrix(part.right, term, 0, depth, part.right.columns), part.packed);
    for (Index first = 0; first < left.rows; first += kMicroPanelRows) {
      const Index rows = std::min<Index>(kMicroPanelRows, left.rows - first);
      pack_micro_panel(submatrix(left, first, term, rows, depth), micro_panel);
      const bool fetches = left.column_stride == 1 && first + 2 * kMicroPanelRows <= left.rows;
      multiply_micro_panel<T>({.left = micro_panel,
                               .right = part.packed,
                               .depth = depth,
                               .result = part.product + first * part.product_stride,
                               .result_stride = part.product_stride,
                               .rows = rows,
                               .columns = part.right.columns,
                               .adds = term > 0,
                               .next = fetches ? &entry(left, first + kMicroPanelRows, term) : nullptr,
                               .next_stride = left.row_stride,
                               .next_columns = depth});
    }
  }
}

/// Enough to keep several streams from memory going.
constexpr int kDotsAtOnce = 4;
constexpr int kColumnsAtOnce = 8;

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is compiled without this instruction set.
template <int kRows, class T>
HWY_INLINE void dot_rows(const T* rows, Index stride, Index depth, const T* vector, T* result) {
  const Elements<T> tag;
  hn::Vec<Elements<T>> sums[kRows][2];
  for (auto& pair : sums) pair[0] = pair[1] = hn::Zero(tag);
  const Index whole = depth - depth % kWidth<T>;
  for (Index term = 0; term < whole; term += kColumnPanel<T>) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const Index at = term + half * kWidth<T>;
      if (at == whole) break;
      for (int row = 0; row < kRows; ++row)
        sums[row][half] = hn::MulAdd(hn::LoadU(tag, rows + row * stride + at), hn::LoadU(tag, vector + at),
                                     sums[row][half]);
    }
  }
  T totals[kRows];
  for (int row = 0; row < kRows; ++row)
    totals[row] = hn::GetLane(hn::SumOfLanes(tag, hn::Add(sums[row][0], sums[row][1])));
  for (Index term = whole; term < depth; ++term) {
    for (int row = 0; row < kRows; ++row) totals[row] += rows[row * stride + term] * vector[term];
  }
  for (int row = 0; row < kRows; ++row) result[row] = totals[row];
}
// NOLINTEND(modernize-avoid-c-arrays)

template <int kColumns, class T>
HWY_INLINE void add_columns(const T* columns, Index stride, Index rows, const T* HWY_RESTRICT factors,
                            T* HWY_RESTRICT result) {
  const auto add = [&](auto tag, Index row) HWY_ATTR {
    auto sum = hn::Zero(tag);
    for (int i = 0; i < kColumns; ++i)
      sum = hn::MulAdd(hn::LoadU(tag, columns + i * stride + row), hn::Set(tag, factors[i]), sum);
    hn::StoreU(hn::Add(sum, hn::LoadU(tag, result + row)), tag, result + row);
  };
  Index row = 0;
  for (; row + kWidth<T> <= rows; row += kWidth<T>) add(Elements<T>(), row);
  for (; row < rows; ++row) add(hn::CappedTag<T, 1>(), row);
}

template <class T>
void multiply_unpacked(const MatrixView<T> matrix, const T* vector, T* result) {
  Index done = 0;
  if (matrix.column_stride == 1) {
    for (; done + kDotsAtOnce <= matrix.rows; done += kDotsAtOnce)
      dot_rows<kDotsAtOnce>(&entry(matrix, done, 0), matrix.row_stride, matrix.columns, vector,
                            result + done);
    for (; done < matrix.rows; ++done)
      dot_rows<1>(&entry(matrix, done, 0), 0, matrix.columns, vector, result + done);
    return;
  }
  std::fill_n(result, matrix.rows, T{0});
  for (; done + kColumnsAtOnce <= matrix.columns; done += kColumnsAtOnce)
    add_columns<kColumnsAtOnce>(&entry(matrix, 0, done), matrix.column_stride, matrix.rows, vector + done,
                                result);
  for (; done < matrix.columns; ++done)
    add_columns<1>(&entry(matrix, 0, done), 0, matrix.rows, vector + done, result);
}

}  // namespace

void floats_by_vector(const MatrixView<float>& matrix, const float* vector, float* result) {
  multiply_unpacked(matrix, vector, result);
}
void doubles_by_vector(const MatrixView<double>& matrix, const double* vector, double* result) {
  multiply_unpacked(matrix, vector, result);
}
void multiply_floats(const ProductPart<float>& part) { multiply_by_micro_panels(part); }
void multiply_doubles(const ProductPart<double>& part) { multiply_by_micro_panels(part); }

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_doubles);
HWY_EXPORT(floats_by_vector);
HWY_EXPORT(doubles_by_vector);

void multiply_vector(const MatrixView<float>& matrix, const float* vector, float* result) {
  HWY_DYNAMIC_DISPATCH(floats_by_vector)(matrix, vector, result);
}

void multiply_vector(const MatrixView<double>& matrix, const double* vector, double* result) {
  HWY_DYNAMIC_DISPATCH(doubles_by_vector)(matrix, vector, result);
}

void multiply_part(const ProductPart<float>& part) { HWY_DYNAMIC_DISPATCH(multiply_floats)(part); }
void multiply_part(const ProductPart<double>& part) { HWY_DYNAMIC_DISPATCH(multiply_doubles)(part); }

}  // namespace sprintnn::cpu
#endif
