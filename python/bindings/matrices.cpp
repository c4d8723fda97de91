#include "bindings.hpp"

namespace sprintnn::python {
namespace {

template <class T>
using Matrices = nb::ndarray<const T, nb::ndim<3>, nb::device::cpu>;
template <class T>
using Destination = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

template <class T>
MatrixView<T> view_of(const Matrices<T>& array) {
  const auto side = [&](int axis) { return static_cast<std::int64_t>(array.shape(axis)); };
  return {array.data(), side(1), side(2), side(0), array.stride(1), array.stride(2), array.stride(0)};
}

template <class T>
void multiply(const Matrices<T>& left, const Matrices<T>& right, const Destination<T>& product,
              const nb::dict& options) {
  const Execution execution = execution_of(options);
  const nb::gil_scoped_release released;
  matmul(view_of(left), view_of(right), {product.data(), product.size()}, execution);
}

/// Returns the condition number, and whether it leaves the result in doubt.
template <class T>
std::pair<double, bool> invert(const Matrices<T>& matrix, const Destination<T>& result,
                               const nb::dict& options) {
  const InverseOptions settings{.execution = execution_of(options)};
  const nb::gil_scoped_release released;
  const InverseReport report = inverse(view_of(matrix), {result.data(), result.size()}, settings);
  return {report.condition, report.ill_conditioned};
}

}  // namespace

void bind_matrices(nb::module_& module) {
  module.def("matmul", multiply<float>).def("matmul", multiply<double>);
  module.def("inverse", invert<float>).def("inverse", invert<double>);
}

}  // namespace sprintnn::python
