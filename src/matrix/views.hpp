#pragma once

#include "core/arithmetic.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn {

/// An entry of the batch's first matrix.
template <class T>
const T& entry(const MatrixView<T>& view, Index row, Index column) {
  return view.data[row * view.row_stride + column * view.column_stride];
}

/// One matrix of a batch. A batch of one serves every `index`.
template <class T>
MatrixView<T> matrix_at(MatrixView<T> view, Index index) {
  if (view.batch > 1) view.data += index * view.batch_stride;
  view.batch = 1;
  return view;
}

template <class T>
MatrixView<T> matrices_from(const MatrixView<T>& view, Index first, Index count) {
  MatrixView<T> part = matrix_at(view, first);
  part.batch = count;
  return part;
}

template <class T>
MatrixView<T> submatrix(MatrixView<T> view, Index row, Index column, Index rows, Index columns) {
  view.data += row * view.row_stride + column * view.column_stride;
  view.rows = rows;
  view.columns = columns;
  return view;
}

template <class T>
MatrixView<T> transposed(const MatrixView<T>& view) {
  return {view.data,          view.columns,    view.rows,        view.batch,
          view.column_stride, view.row_stride, view.batch_stride};
}

template <class T>
Index product_batch(const MatrixView<T>& left, const MatrixView<T>& right) {
  return left.batch == 1 ? right.batch : left.batch;
}

/// Copies the batch's first matrix, row after row.
template <class T, class Copy>
void copy_matrix(const MatrixView<T>& view, Copy* to) {
  for (Index row = 0; row < view.rows; ++row) {
    for (Index column = 0; column < view.columns; ++column)
      *to++ = static_cast<Copy>(entry(view, row, column));
  }
}

}  // namespace sprintnn
