#include "field/fit.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/stopwatch.hpp"
#include "data/numeric_schema.hpp"
#include "field/cell_predictor.hpp"
#include "field/field_report.hpp"
#include "field/field_settings.hpp"
#include "model/internals.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn {
namespace {

double decibels(double peak, double mean_square) { return 10 * std::log10(peak * peak / mean_square); }

[[noreturn]] void fail_field_diverged() {
  fail<DivergenceError>("Diverged: the loss grew without bound. Lower --lr");
}

/// Each epoch draws the cells in a new order. It leaves out those that would make a short batch, whose noisy
/// step would be as long as any other.
std::vector<float> train_field(const StoredField& field, const FieldSettings& settings,
                               const FieldOptions& options, std::vector<FieldProgress>& history) {
  constexpr Index kReports = 100;
  const Index cells = field.lattice.cells();
  const Index batch = settings.training.batch;
  const Index steps = settings.schedule.steps;
  const Index batches = cells / batch;
  const auto engine =
      make_engine({settings.network, unit_box_map(settings.network), settings.training}, settings.device);
  engine->write(State::weights, initial_parameters(settings.network, options.seed));
  engine->bind({.rows = cells, .lattice = &field.lattice});
  CallPace pace;
  std::vector<StepValues> values;
  for (Index done = 0; done < steps;) {
    RowOrder order{.count = batches * batch};
    if (batch < cells)
      order.split = {static_cast<unsigned>(cells), random_key(options.seed, Stream::shuffle, done / batches)};
    const Index in_epoch = batch < cells ? batches - done % batches : steps;
    values.resize(std::min({pace.steps(), ceil_div(steps, kReports), in_epoch, steps - done}));
    const Index first_batch = done % batches;
    for (StepValues& step : values) step = settings.schedule.values(done++);
    const Stopwatch stopwatch;
    const double loss =
        engine->train({order, first_batch, values}) / static_cast<double>(batch * std::ssize(values));
    pace.measure(std::ssize(values), stopwatch.seconds());
    if (!std::isfinite(loss)) fail_field_diverged();
    history.push_back({static_cast<int>(done), static_cast<int>(steps), decibels(2, loss)});
    if (options.on_progress) options.on_progress(history.back());
    if (options.stop != nullptr && *options.stop) break;
  }
  std::vector<float> weights = engine->read(State::weights);
  if (!all_finite(weights)) fail_field_diverged();
  return weights;
}

FittedModel field_model(const StoredField& field, const Network& network, std::vector<float> weights) {
  const Lattice& lattice = field.lattice;
  FittedModel model;
  model.input_map = unit_box_map(network);
  model.members.push_back({network, std::move(weights)});
  model.field = field.format;
  std::vector<std::string> axes{"x", "y", "z"};
  axes.resize(lattice.axes);
  model.schema = numeric_schema(axes, field.channel_names);
  model.targets.names = field.channel_names;
  model.targets.spreads.resize(lattice.channels);
  for (int channel = 0; channel < lattice.channels; ++channel)
    model.targets.scale(channel, {field.origin + field.unit * lattice.shift, field.unit / lattice.scale});
  return model;
}

/// Of the model as it is saved, and so in float32.
double measure_psnr(const StoredField& field, const FittedModel& model, Execution execution,
                    const std::function<void()>& poll, std::optional<FieldPictures>& pictures) {
  const int channels = field.lattice.channels;
  execution.precision = Precision::fp32;
  double squares = 0;
  predict_cells(model, field.format.sides, execution, [&](Index first, std::span<const double> values) {
    poll();
    for (Index row = 0; row * channels < std::ssize(values); ++row) {
      for (int i = 0; i < channels; ++i)
        squares += std::pow(values[row * channels + i] - field.value(first + row, i), 2);
      if (pictures) pictures->add(first + row, values.subspan(row * channels, channels));
    }
  });
  return decibels(field.format.white - field.format.black,
                  squares / static_cast<double>(field.lattice.cells() * channels));
}

}  // namespace

FieldResult fit_stored_field(const StoredField& field, const FieldOptions& options) {
  const Stopwatch stopwatch;
  const FieldSettings settings(field, options);
  std::vector<FieldProgress> history;
  FittedModel model = field_model(field, settings.network, train_field(field, settings, options, history));
  const FieldProgress last = history.back();
  const bool stopped = last.steps_done < last.steps;
  std::optional<FieldPictures> pictures;
  if (options.report && !stopped) pictures.emplace(field);
  const auto poll = [&] {
    if (options.on_progress) options.on_progress(last);
  };
  const double psnr = stopped ? last.psnr : measure_psnr(field, model, options.execution, poll, pictures);
  FieldResult result{.model = Internals::model(std::move(model)),
                     .psnr = psnr,
                     .steps = last.steps_done,
                     .batch = static_cast<int>(settings.training.batch),
                     .seconds = stopwatch.seconds(),
                     .network = settings.layers,
                     .device = settings.device.name(),
                     .precision = settings.device.precision,
                     .report = "",
                     .stopped = stopped,
                     .gpu_passed_over = settings.device.passed_over};
  if (pictures) result.report = field_report(field, result, *pictures, history);
  return result;
}

FieldResult fit_field(const std::filesystem::path& path, const FieldOptions& options) {
  return fit_stored_field(read_field(path), options);
}

FieldResult fit_field(const FieldArray& array, const FieldOptions& options) {
  if (std::accumulate(array.shape.begin(), array.shape.end(), 1.0, std::multiplies()) !=
      static_cast<double>(array.values.size())) {
    fail<DataError>("the array has {} values, which do not make the shape ({})", array.values.size(),
                    fmt::join(array.shape, ", "));
  }
  const ArrayHeader header{.shape = {array.shape.begin(), array.shape.end()}, .element_bytes = sizeof(float)};
  return fit_stored_field(field_of_memory(header, array.values.data()), options);
}

}  // namespace sprintnn
