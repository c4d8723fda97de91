#include "bindings.hpp"
#include "core/atomic_file.hpp"
#include "field/fit.hpp"
#include "field/render.hpp"
#include "model/internals.hpp"

namespace sprintnn::python {
namespace {

using AnyArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

ArrayHeader header_of(const AnyArray& array) {
  const auto code = static_cast<nb::dlpack::dtype_code>(array.dtype().code);
  return {.shape = {array.shape_ptr(), array.shape_ptr() + array.ndim()},
          .kind = code == nb::dlpack::dtype_code::Float ? ElementKind::floating
                  : code == nb::dlpack::dtype_code::Int ? ElementKind::signed_integer
                                                        : ElementKind::unsigned_integer,
          .element_bytes = static_cast<int>(array.itemsize())};
}

/// Returns the model and its PSNR.
template <class Read>
nb::tuple run_field(Read read, const nb::dict& given, nb::handle on_progress) {
  FieldOptions options{.execution = execution_of(given)};
  read_option(given, "network", options.network);
  read_option(given, "steps", options.steps);
  read_option(given, "batch_size", options.batch);
  read_option(given, "learning_rate", options.learning_rate);
  read_option(given, "seed", options.seed);
  const std::filesystem::path report = report_path(given);
  options.report = !report.empty();
  options.on_progress = [tell = progress_callback(on_progress)](const FieldProgress& progress) {
    tell(progress.steps_done, progress.steps, progress.psnr);
  };
  const FieldResult result = without_gil([&] { return fit_stored_field(read(), options); });
  if (options.report) write_file(report, result.report);
  return nb::make_tuple(BoundModel{result.model}, result.psnr);
}

nb::tuple render_values(const BoundModel& bound, const std::vector<std::size_t>& size,
                        const nb::dict& given) {
  const RenderOptions options{size, execution_of(given)};
  FieldArray array =
      without_gil([&] { return render_array(Internals::fitted(bound.model), options, signal_check()); });
  const std::size_t count = array.values.size();
  return nb::make_tuple(array.shape, to_numpy(std::move(array.values), {count}));
}

}  // namespace

void bind_field(nb::module_& module) {
  module.def(
      "fit_field_array",
      [](const AnyArray& array, const nb::dict& given, nb::handle on_progress) {
        return run_field([&] { return field_of_memory(header_of(array), array.data()); }, given, on_progress);
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "fit_field_file",
      [](const std::filesystem::path& path, const nb::dict& given, nb::handle on_progress) {
        return run_field([&] { return read_field(path); }, given, on_progress);
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("render", render_values);
}

}  // namespace sprintnn::python
