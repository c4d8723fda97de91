// Another library's tensor on a GPU.
#include <cmath>

#include "backend/cuda/feed/foreign_memory.hpp"
#include "bindings.hpp"
#include "data/gpu_features.hpp"
#include "model/internals.hpp"

namespace sprintnn::python {
namespace {

class GpuTensor {
 public:
  using Array = nb::ndarray<nb::ro, nb::device::cuda>;

  explicit GpuTensor(Array array) : array_(std::move(array)), memory_(await_memory(array_.device_id())) {}

  [[nodiscard]] int ordinal() const { return array_.device_id(); }
  [[nodiscard]] std::vector<Index> shape() const {
    return {array_.shape_ptr(), array_.shape_ptr() + array_.ndim()};
  }
  /// DLPack's code for the kind of number, and its bits.
  [[nodiscard]] std::pair<int, int> type() const { return {array_.dtype().code, array_.dtype().bits}; }

  /// The bytes that it spans, the place of its first element among them, and its strides in bytes.
  [[nodiscard]] std::tuple<nb::object, Index, std::vector<Index>> download() const {
    const auto size = static_cast<Index>(array_.itemsize());
    std::vector<Index> strides;
    Index before = 0;
    Index after = size;
    for (std::size_t axis = 0; axis < array_.ndim(); ++axis) {
      const Index reach = strides.emplace_back(array_.stride(axis) * size) * (shape()[axis] - 1);
      (reach < 0 ? before : after) += std::abs(reach);
    }
    std::vector<std::uint8_t> bytes(array_.size() == 0 ? 0 : before + after);
    if (!bytes.empty()) {
      const char* const start = static_cast<const char*>(array_.data()) - before;
      without_gil([&] { memory_.download(start, std::as_writable_bytes(std::span(bytes))); });
    }
    const std::size_t count = bytes.size();
    return {to_numpy(std::move(bytes), {count}), count == 0 ? 0 : before, strides};
  }

  /// Float32 with no gaps, in C's order or, for a table, in Fortran's, and aligned for the widest load.
  [[nodiscard]] bool is_usable_in_place() const {
    constexpr std::uintptr_t kAlignment = 16;
    return array_.dtype() == nb::dtype<float>() && array_.ndim() >= 2 && array_.size() > 0 &&
           reinterpret_cast<std::uintptr_t>(array_.data()) % kAlignment == 0 &&
           (is_row_major() || is_column_major());
  }

  /// Empty if a value is not allowed, which the host's check will then find and name.
  [[nodiscard]] std::optional<Dataset> dataset(const std::vector<Index>& axes, const BoundModel* bound,
                                               const nb::dict& reading) const {
    const auto rows = static_cast<Index>(array_.shape(0));
    const auto columns = static_cast<int>(array_.size() / rows);
    const bool by_rows = is_row_major();
    const cuda::StridedRows layout{static_cast<const float*>(array_.data()), rows, columns,
                                   by_rows ? columns : 1, by_rows ? 1 : rows};
    GpuFeatures features{.values = {layout.values, array_.size()}, .column_major = !by_rows};
    // The copy of the tensor keeps its memory alive.
    features.fetch = [tensor = *this, layout](const RowOrder& order) {
      return tensor.memory_.pick(layout, order);
    };
    for (const cuda::ColumnScan& column : without_gil([&] { return memory_.scan(layout); })) {
      const bool infinite = column.least == -HUGE_VALF || column.greatest == HUGE_VALF;
      if (infinite || (column.missing > 0 && !axes.empty())) return std::nullopt;
      features.summaries.push_back({column.missing, column.least, column.greatest});
      features.spreads.push_back(Spread::of_differences(column.first, column.sum, column.squares, rows));
      features.whole_numbers = features.whole_numbers && column.whole_numbers;
    }
    Table table = table_of_numbers(rows, columns, axes);
    table.on_gpu = std::make_shared<const GpuFeatures>(std::move(features));
    table.check();
    return dataset_of_array(std::move(table), bound, reading);
  }

 private:
  /// The work that writes the tensor may be long, or call back into Python.
  static cuda::ForeignMemory await_memory(int ordinal) {
    return without_gil([&] {
      start_device("cuda:" + std::to_string(ordinal));
      return cuda::ForeignMemory(ordinal);
    });
  }

  [[nodiscard]] bool is_row_major() const {
    Index dense = 1;
    for (std::size_t axis = array_.ndim(); axis-- > 0; dense *= shape()[axis]) {
      if (array_.shape(axis) > 1 && array_.stride(axis) != dense) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_column_major() const {
    return array_.ndim() == 2 && array_.stride(0) == 1 && array_.stride(1) == shape()[0];
  }

  Array array_;
  cuda::ForeignMemory memory_;
};

}  // namespace

void bind_gpu_tensor(nb::module_& module) {
  nb::class_<GpuTensor>(module, "GpuTensor")
      .def(nb::init<GpuTensor::Array>())
      .def_prop_ro("ordinal", &GpuTensor::ordinal)
      .def_prop_ro("shape", &GpuTensor::shape)
      .def_prop_ro("type", &GpuTensor::type)
      .def("download", &GpuTensor::download)
      .def("is_usable_in_place", &GpuTensor::is_usable_in_place)
      .def("dataset", &GpuTensor::dataset, nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace sprintnn::python
