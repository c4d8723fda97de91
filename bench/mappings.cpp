// Times training on a GPU under the plain mapping, the chosen one, and each of the others:
//
//     cmake --build build --target bench_mappings && build/bench_mappings [CASE...]
//
// A job is everything from the rows on the host to the last step: the upload, the choice, the move and the
// epochs.
#include <fmt/format.h>

#include <algorithm>

#include "backend/cuda/feed/mappings.hpp"
#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "devices/devices.hpp"
#include "net/network_spec.hpp"
#include "train/epoch_runner.hpp"
#include "zipf.hpp"

namespace sprintnn::bench {
namespace {

using divergence::Mapping;

constexpr int kRounds = 3;
constexpr int kCategories = 1'000'000;

/// A regression with ReLU and Adam, in bf16.
struct MappingCase {
  std::string name;
  int columns;
  std::vector<int> hidden;
  Index rows;
  Index batch;
  int epochs;
  bool column_major = false;
  /// The first columns are Zipf-distributed categories, each with an embedding of `width`.
  int tables = 0;
  int width = 16;
  /// Each number also becomes this many ramps, as in the default for tables.
  int bins = 0;
  bool row_weights = false;
};

std::vector<MappingCase> mapping_cases() {
  constexpr Index kMi = 1 << 20U;
  return {{"narrow3", 3, {64, 64, 64}, 16 * kMi, 262144, 30},
          {"narrow3-small-net", 3, {32, 32}, 16 * kMi, 262144, 30},
          {.name = "narrow3-weighted",
           .columns = 3,
           .hidden = {32, 32},
           .rows = 16 * kMi,
           .batch = 262144,
           .epochs = 30,
           .row_weights = true},
          {"narrow13", 13, {64, 64}, 4 * kMi, 65536, 50},
          {"narrow13-batch256", 13, {128, 128}, kMi, 256, 4},
          {"aligned32", 32, {64, 64, 64}, 2 * kMi, 262144, 100},
          {"columns28", 28, {64, 64, 64}, 4 * kMi, 65536, 50, true},
          {"columns28-batch256", 28, {128, 128}, kMi, 256, 4, true},
          {.name = "encoded8",
           .columns = 8,
           .hidden = {128, 128, 128},
           .rows = 20480,
           .batch = 256,
           .epochs = 100,
           .bins = 32},
          {"zipf-batch256", 10, {128, 128}, kMi / 4, 256, 3, false, 2},
          {"zipf", 10, {128, 128}, 2 * kMi, 65536, 15, false, 2}};
}

class MappingJob {
 public:
  explicit MappingJob(const MappingCase& c)
      : case_(c), features_(c.rows * c.columns), targets_(c.rows), weights_(c.row_weights ? c.rows : 0) {
    // Hashed identifiers: a category's code says nothing about its frequency.
    const Permutation scatter(kCategories, 3);
#pragma omp parallel for
    for (Index row = 0; row < c.rows; ++row) {
      for (int column = 0; column < c.columns; ++column) {
        const auto index = static_cast<unsigned>(row * c.columns + column);
        const float value = column < c.tables ? static_cast<float>(scatter(zipf_rank(kCategories, 1, index)))
                                              : random_symmetric(2, index);
        features_[c.column_major ? column * c.rows + row : index] = value;
        targets_[row] = value * value;
      }
      if (c.row_weights) weights_[row] = 1 + random_symmetric(4, static_cast<unsigned>(row));
    }
    InputMap map = InputMap::identity(c.columns);
    if (c.tables > 0 || c.bins > 0) map = {.shift = {}, .scale = {}, .columns = c.columns};
    for (int column = c.tables; column < map.columns; ++column) {
      map.add(column, InputShape::soft_clip);
      const float half = static_cast<float>(c.bins) / 2;
      for (int bin = 0; bin < c.bins; ++bin)
        map.add(column, InputShape::ramp, static_cast<float>(bin) / half - 1, half);
    }
    std::vector<Embedding> tables(c.tables);
    for (int table = 0; table < c.tables; ++table) tables[table] = {table, kCategories, c.width};
    const Network network = make_mlp(Network(c.tables * c.width + map.inputs(), tables), c.hidden, 1,
                                     {.activation = Activation::relu});
    spec_ = EngineSpec{.network = network,
                       .input_map = map,
                       .training = Training{.loss = Loss::squared, .batch = c.batch},
                       .planned_steps = c.epochs * ceil_div(c.rows, c.batch)};
    initial_ = initial_parameters(network, 0);
  }

  struct Times {
    Mapping mapping = Mapping::in_place;
    double step_microseconds = 1e30;  ///< In the median epoch.
    double job_milliseconds = 1e30;
  };

  /// Whether the rows can take the mapping.
  [[nodiscard]] bool offers(Mapping mapping, const ChosenDevice& device) const {
    EngineSpec spec = spec_.value();
    spec.ablation.mapping = mapping;
    return cuda::map_rows(spec, samples(), cuda::gpu_properties(device.ordinal), Index{1} << 40U) == mapping;
  }

  /// Keeps the least times. Throws unless the loss falls, and every run ends in the same weights.
  void run(std::optional<Mapping> forced, const ChosenDevice& device, Times& times) {
    EngineSpec spec = spec_.value();
    spec.ablation.mapping = forced;
    const auto engine = make_engine(std::move(spec), device);
    engine->write(State::weights, initial_);
    engine->finish();
    const Stopwatch job;
    engine->bind(samples());
    EpochRunner runner(*engine, {.peak_rate = 1e-3}, {.count = case_.rows}, case_.batch, true);
    std::vector<double> losses;
    std::vector<double> seconds;
    for (int epoch = 0; epoch < case_.epochs; ++epoch) {
      const Stopwatch stopwatch;
      losses.push_back(runner.run_epoch());
      seconds.push_back(stopwatch.seconds());
    }
    times.job_milliseconds = std::min(times.job_milliseconds, 1e3 * job.seconds());
    std::ranges::sort(seconds);
    times.step_microseconds =
        std::min(times.step_microseconds,
                 1e6 * seconds[seconds.size() / 2] / static_cast<double>(ceil_div(case_.rows, case_.batch)));
    times.mapping = engine->mapping().value();
    std::vector<float> weights = engine->read(State::weights);
    if (!(losses.back() < losses.front())) fail<Error>("{}: the loss did not fall", case_.name);
    if (!trained_.empty() && weights != trained_)
      fail<Error>("{}: a mapping changed the weights", case_.name);
    trained_ = std::move(weights);
  }

 private:
  [[nodiscard]] Samples samples() const {
    return {.rows = case_.rows,
            .floats = features_,
            .targets = targets_,
            .weights = weights_,
            .column_major = case_.column_major};
  }

  const MappingCase& case_;
  std::vector<float> features_;
  std::vector<float> targets_;
  std::vector<float> weights_;
  std::optional<EngineSpec> spec_;
  std::vector<float> initial_;
  std::vector<float> trained_;
};

void measure_case(const MappingCase& c, const ChosenDevice& device) {
  MappingJob job(c);
  MappingJob::Times plain;
  MappingJob::Times chosen;
  for (int round = 0; round < kRounds; ++round) {
    // Rows that cannot be read in place are repacked.
    job.run(Mapping::in_place, device, plain);
    job.run(std::nullopt, device, chosen);
  }
  const auto print = [&](std::string_view label, const MappingJob::Times& times) {
    fmt::print("{:19} {:7} {:8.2f} {:6.2f} {:7.1f} {:6.2f}  {}\n", c.name, label, times.step_microseconds,
               plain.step_microseconds / times.step_microseconds, times.job_milliseconds,
               plain.job_milliseconds / times.job_milliseconds,
               divergence::kMappingNames.at(static_cast<int>(times.mapping)));
    std::fflush(stdout);
  };
  print("plain", plain);
  print("chosen", chosen);
  for (const Mapping mapping : {Mapping::pad_rows, Mapping::repack_epoch}) {
    const bool is_plain = mapping == Mapping::repack_epoch && (c.tables > 0 || c.bins > 0 || c.column_major);
    if (is_plain || !job.offers(mapping, device)) continue;
    MappingJob::Times forced;
    job.run(mapping, device, forced);
    print("forced", forced);
  }
}

}  // namespace
}  // namespace sprintnn::bench

int main(int count, char** arguments) try {
  using namespace sprintnn;
  const std::vector<std::string> wanted(arguments + 1, arguments + count);
  const std::vector<bench::MappingCase> cases = bench::mapping_cases();
  for (const std::string& name : wanted) {
    if (std::ranges::count(cases, name, &bench::MappingCase::name) == 0)
      fail<OptionError>("there is no case {}; bench/mappings.cpp lists them", name);
  }
  const ChosenDevice device = choose_device({.device = "cuda"}, kLongTraining);
  fmt::print("{:27} step, µs   gain job, ms   gain\n", "");
  for (const bench::MappingCase& c : cases) {
    if (wanted.empty() || std::ranges::count(wanted, c.name) > 0) bench::measure_case(c, device);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
