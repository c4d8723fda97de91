#include "matrix/operands.hpp"

#include <functional>
#include <utility>

#include "core/fail.hpp"

namespace sprintnn {

template <class T>
std::string shape_of(const MatrixView<T>& view) {
  return fmt::format("{}{} x {}", view.batch == 1 ? "" : fmt::format("{} x ", view.batch), view.rows,
                     view.columns);
}

template <class T>
void check_operand(const MatrixView<T>& view, std::span<T> result) {
  if (view.batch < 0 || view.rows < 0 || view.columns < 0)
    fail<OptionError>("a matrix cannot have the shape {}", shape_of(view));
  if (view.batch == 0 || view.rows == 0 || view.columns == 0 || result.empty()) return;
  if (view.data == nullptr) fail<OptionError>("the view of shape {} has no data", shape_of(view));
  const T* lowest = view.data;
  const T* highest = view.data;
  for (const auto& [count, stride] : {std::pair{view.batch, view.batch_stride},
                                      {view.rows, view.row_stride},
                                      {view.columns, view.column_stride}}) {
    (stride < 0 ? lowest : highest) += (count - 1) * stride;
  }
  if (!std::less<const T*>()(highest, &result.front()) && !std::less<const T*>()(&result.back(), lowest))
    fail<OptionError>("the result overlaps an operand; give it memory of its own");
}

void check_result_size(std::size_t size, Index batch, Index rows, Index columns) {
  if (static_cast<double>(size) !=
      static_cast<double>(batch) * static_cast<double>(rows) * static_cast<double>(columns))
    fail<OptionError>("the result has room for {} values, but needs {} x {} x {}", size, batch, rows,
                      columns);
}

template <class T>
void check_factors(const MatrixView<T>& left, const MatrixView<T>& right) {
  if (left.columns != right.rows) {
    fail<DataError>("cannot multiply {} by {}: the first must have as many columns as the second has rows",
                    shape_of(left), shape_of(right));
  }
  if (left.batch != right.batch && left.batch != 1 && right.batch != 1) {
    fail<DataError>("cannot multiply {} by {}: the batches must be equally long, or one a single matrix",
                    shape_of(left), shape_of(right));
  }
}

template std::string shape_of(const MatrixView<float>&);
template std::string shape_of(const MatrixView<double>&);
template void check_operand(const MatrixView<float>&, std::span<float>);
template void check_operand(const MatrixView<double>&, std::span<double>);
template void check_factors(const MatrixView<float>&, const MatrixView<float>&);
template void check_factors(const MatrixView<double>&, const MatrixView<double>&);

}  // namespace sprintnn
