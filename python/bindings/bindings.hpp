// The extension module `sprintnn._core`. It is private: the package checks and shapes its arguments first.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "sprintnn/sprintnn.hpp"

namespace sprintnn::python {

namespace nb = nanobind;

template <class T>
using Contiguous = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> span_of(const Contiguous<T>& array) {
  return {array.data(), array.size()};
}

/// Hands the values over to NumPy.
template <class T>
nb::object to_numpy(std::vector<T> values, std::initializer_list<std::size_t> shape) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const nb::capsule owner(owned.get(),
                          [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  return nb::cast(nb::ndarray<nb::numpy, T>(owned.release()->data(), shape, owner));
}

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

/// A model, and its predictor once one has been needed. The GIL guards the predictor.
struct BoundModel {
  Model model;
  std::shared_ptr<Predictor> predictor = {};
  /// Set with the predictor, as `knows_gaps` gives it.
  std::vector<bool> takes_gaps = {};
};

/// With no values yet. `axes` is the shape of a row, or empty if the rows are flat.
Table table_of_numbers(Index rows, int columns, const std::vector<Index>& axes);
/// Of such a table once it has its values, and made ready for the model, which may be null.
Dataset dataset_of_array(Table table, const BoundModel* bound, const nb::dict& reading);

/// Why the model is not one network with only linear steps between it and the data, or its link. Empty if it
/// is.
std::string obstacle_to_linear_scaling(const FittedModel& model);

/// From the keyword arguments that `Model.predict` takes for reading.
ReadOptions read_options_of(const nb::dict& reading);

/// The library's messages name the command's flags.
std::string with_parameter_names(std::string_view message);

/// Runs Python's signal handlers now and then, and so throws on Ctrl-C. It takes the GIL to do so.
std::function<void()> signal_check();

/// What a long job calls with its progress. It checks for signals, and tells `watcher` unless that is None.
inline auto progress_callback(nb::handle watcher) {
  return [watcher, check = signal_check()](auto... figures) {
    check();
    if (watcher.is_none()) return;
    const nb::gil_scoped_acquire held;
    watcher(figures...);
  };
}

/// The option "report", which is checked before the job, so that its work is not lost.
std::filesystem::path report_path(const nb::dict& options);

/// Leaves `value` alone if the key is absent or None.
template <class T>
void read_option(const nb::dict& options, const char* key, T& value) {
  if (options.contains(key) && !options[key].is_none() && !nb::try_cast(options[key], value))
    fail<OptionError>("{} cannot be {}", key, nb::repr(options[key]).c_str());
}

/// From the keys "device", "precision" and "threads".
Execution execution_of(const nb::dict& options);
/// From the keyword arguments of `Trainer`.
TrainerOptions trainer_options_of(const nb::dict& given);

void bind_coefficients(nb::module_& module);
void bind_data(nb::module_& module);
void bind_field(nb::module_& module);
void bind_pde(nb::module_& module);
void bind_gpu_tensor(nb::module_& module);
void bind_layer(nb::module_& module);
void bind_matrices(nb::module_& module);
void bind_model(nb::module_& module);
void bind_trainer(nb::module_& module);
void bind_training(nb::module_& module);

}  // namespace sprintnn::python
