#include "field/field_settings.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "field/cell_predictor.hpp"
#include "net/coordinates.hpp"
#include "net/network_spec.hpp"

namespace sprintnn {
namespace {

constexpr Index kGpuFieldBatch = Index{1} << 18U;
constexpr Index kCpuFieldBatch = Index{1} << 14U;

/// The finest level has a corner for each cell of the longest side. Finer ones would learn nothing of what
/// lies between the cells' centres.
std::string usual_field_layers(const StoredField& field) {
  constexpr int kFeatures = 2;
  constexpr double kLeastGrowth = 1.2;
  // Training on the CPU holds the table five times: its start, its weights, two moments and its gradient.
  constexpr double kBytesForEach = 5 * sizeof(float);
  constexpr double kSpareBytes = 64 << 20U;
  const Lattice& lattice = field.lattice;
  const auto finest = static_cast<double>(std::max<Index>(std::ranges::max(field.format.sides), 4));
  const double base = std::min(16.0, std::floor(finest / 2));
  const int levels = std::min(16, 1 + static_cast<int>(std::log(finest / base) / std::log(kLeastGrowth)));
  const double growth = std::floor(1000 * std::pow(finest / base, 1.0 / (levels - 1))) / 1000;
  const auto values = static_cast<double>(lattice.cells() * lattice.channels);
  const double room = std::max(kSpareBytes, 0.6 * values * lattice.value_bytes);
  const auto table_bytes = [&](int log2) {
    const std::vector<float> scales = grid_scales(levels, base, growth);
    return kBytesForEach *
           static_cast<double>(GridShape::with_scales(lattice.axes, kFeatures, log2, false, scales).values());
  };
  int log2 = std::clamp(static_cast<int>(std::log2(values / 8)), 12, 19);
  while (lattice.axes > 2 && table_bytes(log2) > room) --log2;
  return fmt::format("hashgrid:levels={}:features={}:log2={}:base={}:growth={},dense:64,relu,dense:64,relu",
                     levels, kFeatures, log2, base, growth);
}

Index field_steps(const FieldOptions& options, Index cells, Index batch) {
  constexpr Index kEpochs = 20;
  return options.steps.value_or(std::clamp<Index>(kEpochs * cells / batch, 2000, 10000));
}

/// Each step moves a unit's sum by more the more inputs it has, so a narrower layer bears a higher rate.
double siren_field_rate(const Network& network) {
  constexpr double kUsualWidth = 256;
  constexpr double kHighestRate = 2e-3;
  const Index widest =
      std::ranges::max(network.nodes(), {}, [](const Node& node) { return node.shape.size; }).shape.size;
  return std::min(kHighestRate, kSirenRate * kUsualWidth / static_cast<double>(widest));
}

OptimizerSchedule field_schedule(const Network& network) {
  const CoordinateEncoding encoding = coordinate_encoding(network);
  // A fine level's gradients are tiny, and the usual epsilon would drown them.
  if (encoding == CoordinateEncoding::hash_grid)
    return {.shape = RateSchedule::cosine, .peak_rate = 0.01, .second_decay = 0.99, .epsilon = 1e-15};
  return {.shape = RateSchedule::one_cycle,
          .peak_rate = encoding == CoordinateEncoding::siren ? siren_field_rate(network) : 5e-3,
          .second_decay = 0.99};
}

}  // namespace

FieldSettings::FieldSettings(const StoredField& field, const FieldOptions& options)
    : layers(options.network.empty() ? usual_field_layers(field) : options.network),
      network(build_network(layers, Network(field.lattice.axes), field.lattice.channels)),
      training{.loss = Loss::squared},
      schedule(field_schedule(network)) {
  if (options.steps.value_or(1) < 1) fail<OptionError>("--steps must be above 0, not {}", *options.steps);
  if (options.batch.value_or(1) < 1) fail<OptionError>("--batch must be above 0, not {}", *options.batch);
  schedule.peak_rate = options.learning_rate.value_or(schedule.peak_rate);
  if (!(schedule.peak_rate > 0 && std::isfinite(schedule.peak_rate)))
    fail<OptionError>("--lr must be above 0, not {}", schedule.peak_rate);
  schedule.seed = options.seed;
  const Index cells = field.lattice.cells();
  const auto suit = [&](Index usual_batch) {
    training.batch = std::min<Index>(options.batch.value_or(usual_batch), cells);
    schedule.steps = field_steps(options, cells, training.batch);
  };
  suit(kGpuFieldBatch);
  const auto steps = static_cast<double>(schedule.steps);
  device = choose_device(
      options.execution,
      {.training = true,
       .multiply_adds = 3 * network.multiply_adds() * static_cast<double>(training.batch) * steps,
       .steps = steps,
       .bytes = static_cast<double>(cells * field.lattice.channels * field.lattice.value_bytes),
       .first_engine = [this] { return EngineSpec{network, unit_box_map(network), training}; },
       .needs_float32 = needs_float32(network)});
  if (device.kind != ChosenDevice::Kind::cuda) suit(kCpuFieldBatch);
}

}  // namespace sprintnn
