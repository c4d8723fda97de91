#include "bindings.hpp"
#include "formats/model/model_file.hpp"
#include "formats/table/model_data.hpp"
#include "model/gaps.hpp"
#include "model/internals.hpp"
#include "model/prediction.hpp"

namespace sprintnn::python {
namespace {

using AnyRows = nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu>;

/// Whether a row of numbers is the model's features as they are, with no column to match or leave out.
bool takes_numbers(const BoundModel& bound) {
  return std::ranges::all_of(Internals::fitted(bound.model).schema.types, [](const ColumnType& type) {
    return type.kind == ColumnKind::number || type.kind == ColumnKind::boolean;
  });
}

/// Up to this many rows take less time one by one than an engine takes to set up. The work is bounded too,
/// since the GIL stays held.
std::size_t few_rows(const BoundModel& bound) {
  constexpr double kMostRows = 64;
  constexpr double kMostMultiplyAdds = 2e7;
  double multiply_adds = 1;
  for (const Member& member : Internals::fitted(bound.model).members)
    multiply_adds += member.network.multiply_adds();
  return static_cast<std::size_t>(std::clamp(kMostMultiplyAdds / multiply_adds, 1.0, kMostRows));
}

template <class T>
void copy_row(const AnyRows& rows, std::size_t row, std::span<double> values) {
  const T* const first = static_cast<const T*>(rows.data()) + static_cast<Index>(row) * rows.stride(0);
  const Index stride = rows.stride(1);
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = first[i * stride];
}

/// Predicts a small array of floats, for a model that `takes_numbers`, and returns None for anything else.
/// With `likeliest` it gives a list of the classes' indices. Probabilities are float32, and numbers float64.
nb::object predict_few(BoundModel& bound, nb::handle array, std::size_t most, bool likeliest) {
  AnyRows rows;
  if (!nb::try_cast(array, rows, false) || rows.shape(0) == 0 || rows.shape(0) > most) return nb::none();
  const bool single = rows.dtype() == nb::dtype<float>();
  if (!single && rows.dtype() != nb::dtype<double>()) return nb::none();
  if (!bound.predictor) {
    bound.predictor = std::make_shared<Predictor>(bound.model);
    bound.takes_gaps = knows_gaps(Internals::fitted(bound.model));
  }
  if (rows.shape(1) != bound.predictor->features()) return nb::none();

  std::vector<double> features(rows.shape(1));
  std::vector<double> values;
  std::vector<Index> classes;
  for (std::size_t row = 0; row < rows.shape(0); ++row) {
    (single ? copy_row<float> : copy_row<double>)(rows, row, features);
    const std::span<const double> predicted = bound.predictor->predict_float64(features);
    // A gap that the model has not learnt needs a note, which only a dataset has.
    for (std::size_t i = 0; i < features.size(); ++i) {
      if (std::isnan(features[i]) && !bound.takes_gaps[i]) return nb::none();
    }
    if (likeliest) {
      classes.push_back(std::ranges::max_element(predicted) - predicted.begin());
    } else {
      values.insert(values.end(), predicted.begin(), predicted.end());
    }
  }
  if (likeliest) return nb::cast(classes);
  const std::size_t columns = values.size() / rows.shape(0);
  if (bound.model.task() == Task::regress) return to_numpy(std::move(values), {rows.shape(0), columns});
  return to_numpy(std::vector<float>(values.begin(), values.end()), {rows.shape(0), columns});
}

nb::object predict_rows(const BoundModel& bound, const Dataset& data, const nb::dict& options) {
  const Execution execution = execution_of(options);
  Predictions result = without_gil(
      [&] { return predict_dataset(Internals::fitted(bound.model), data, execution, signal_check()); });
  if (bound.model.task() == Task::regress)
    return to_numpy(std::move(result.values_float64), {result.rows, result.columns.size()});
  return to_numpy(std::move(result.values), {result.rows, result.columns.size()});
}

nb::object spreads_of_rows(const BoundModel& bound, const Dataset& data, const nb::dict& options) {
  if (bound.model.task() != Task::regress || bound.model.members() < 2)
    fail<OptionError>("only a regression with several members has a spread; fit one with members=5");
  const Execution execution = execution_of(options);
  Predictions result = without_gil(
      [&] { return predict_dataset(Internals::fitted(bound.model), data, execution, signal_check()); });
  return to_numpy(std::move(result.spreads), {result.rows, result.columns.size()});
}

nb::tuple intervals_of_rows(const BoundModel& bound, const Dataset& data, const nb::dict& options) {
  const Execution execution = execution_of(options);
  Predictions result = without_gil(
      [&] { return predict_dataset(Internals::fitted(bound.model), data, execution, signal_check()); });
  if (result.lows.empty()) fail<OptionError>("give the interval's share, such as 0.9");
  return nb::make_tuple(to_numpy(std::move(result.lows), {result.rows, result.columns.size()}),
                        to_numpy(std::move(result.highs), {result.rows, result.columns.size()}));
}

nb::object gradients_of_rows(const BoundModel& bound, const Dataset& data, const nb::dict& options) {
  const Execution execution = execution_of(options);
  std::vector<float> values = without_gil(
      [&] { return gradients_at(Internals::fitted(bound.model), data, execution, signal_check()); });
  const std::size_t columns = values.size() / data.rows() / data.features();
  return to_numpy(std::move(values), {data.rows(), columns, data.features()});
}

Dataset read_path(const BoundModel& bound, const std::filesystem::path& path, const nb::dict& reading) {
  const ReadOptions options = read_options_of(reading);
  return without_gil([&] { return read_for(Internals::fitted(bound.model), path, options, signal_check()); });
}

/// Each tensor is flat, and comes after its shape.
nb::dict weights_of(const BoundModel& bound) {
  nb::dict weights;
  for (auto& [name, array] : bound.model.weights()) {
    const std::size_t count = array.values.size();
    weights[name.c_str()] = nb::make_tuple(array.shape, to_numpy(std::move(array.values), {count}));
  }
  return weights;
}

BoundModel with_weights(const BoundModel& bound,
                        const std::vector<std::pair<std::string, Contiguous<float>>>& given) {
  std::map<std::string, WeightArray> weights;
  for (const auto& [name, array] : given) {
    weights[name] = {{array.shape_ptr(), array.shape_ptr() + array.ndim()},
                     {array.data(), array.data() + array.size()}};
  }
  return {bound.model.with_weights(weights)};
}

nb::bytes to_bytes(const BoundModel& bound) {
  const std::string bytes = encode_safetensors(model_contents(Internals::fitted(bound.model)));
  return nb::bytes(bytes.data(), bytes.size());
}

BoundModel from_bytes(const nb::bytes& bytes) {
  const std::string name = "the pickled model";
  return {
      Internals::model(model_from_contents(decode_safetensors({bytes.c_str(), bytes.size()}, name), name))};
}

}  // namespace

void bind_model(nb::module_& module) {
  using Path = std::filesystem::path;
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<BoundModel>(module, "Model")
      .def_static(
          "load", [](const Path& path) { return BoundModel{Model::load(path)}; }, Released())
      .def(
          "save", [](const BoundModel& bound, const Path& path) { bound.model.save(path); }, Released())
      .def("read", read_path)
      .def_static("from_bytes", from_bytes)
      .def("to_bytes", to_bytes)
      .def("describe", [](const BoundModel& bound) { return bound.model.describe(); })
      .def("weights", weights_of)
      .def("with_weights", with_weights)
      .def("takes_numbers", takes_numbers)
      .def("few_rows", few_rows)
      .def("predict_few", predict_few)
      .def("predict", predict_rows)
      .def("spreads", spreads_of_rows)
      .def("intervals", intervals_of_rows)
      .def("with_threshold",
           [](const BoundModel& bound, double probability) {
             return BoundModel{bound.model.with_threshold(probability)};
           })
      .def("with_interval",
           [](const BoundModel& bound, double share) { return BoundModel{bound.model.with_interval(share)}; })
      .def("gradients", gradients_of_rows);
}

}  // namespace sprintnn::python
