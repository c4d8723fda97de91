// Times a training step of some hash grids on a GPU, under the mappings that the analysis chooses and under
// those that can be forced:
//
//     cmake --build build --target bench_grids && build/bench_grids [--all] [CASE...]
//
// `--all` also prints the time of each forced mapping.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "devices/devices.hpp"
#include "net/network_spec.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn::bench {
namespace {

enum class Points { uniform, on_a_sphere, in_a_patch, row_by_row, in_bursts };

struct GridCase {
  std::string name;
  int axes;
  std::string grid;
  Index batch = 262144;
  Points points = Points::uniform;
};

std::vector<GridCase> grid_cases() {
  return {{"picture15", 2, "log2=15:growth=1.5"},
          {"picture19", 2, "log2=19:growth=1.45"},
          {"volume19", 3, "log2=19:growth=1.38"},
          {"picture15-small", 2, "log2=15:growth=1.5", 16384},
          {"sphere", 3, "log2=19:growth=1.38", 262144, Points::on_a_sphere},
          {"patch", 2, "log2=19:growth=1.45", 262144, Points::in_a_patch},
          {"scanlines", 2, "log2=19:growth=1.45", 262144, Points::row_by_row},
          {"bursts", 2, "log2=15:growth=1.5", 262144, Points::in_bursts},
          {"four-features", 3, "levels=8:features=4:log2=17:growth=1.7", 65536},
          {"one-feature", 2, "levels=12:features=1:log2=18:base=8:growth=1.6", 1 << 20U},
          {"four-axes", 4, "levels=10:log2=16:base=4:growth=1.5", 131072}};
}

class GridJob {
 public:
  GridJob(const GridCase& c, const ChosenDevice& device)
      : case_(c),
        device_(device),
        network_(build_network(fmt::format("hashgrid:{},dense:64,relu,dense:64,relu", c.grid),
                               Network(c.axes), 1)),
        initial_(initial_parameters(network_, 0)),
        rows_(c.batch * std::clamp<Index>((1 << 21U) / c.batch, 4, 20)) {
    for (Index row = 0; row < rows_; ++row) {
      const std::array<float, kMostGridAxes> point = point_of(static_cast<unsigned>(row));
      points_.insert(points_.end(), point.begin(), point.begin() + c.axes);
      targets_.push_back(std::sin(20 * point[0]));
    }
  }

  [[nodiscard]] int levels() const { return network_.grid()->level_count(); }

  [[nodiscard]] divergence::GridMapping chosen() const {
    RowOrder order{.count = rows_};
    if (shuffles_rows()) order.shuffle = {static_cast<unsigned>(rows_), 1};
    return map_grid(*network_.grid(), {case_.batch},
                    divergence::sample_points(samples(), InputMap::identity(case_.axes), order, case_.batch));
  }

  /// Returns the time of a step in the quickest epoch. Throws unless every mapping ends in the same loss, to
  /// the bit.
  double microseconds(const divergence::ForcedGridMapping& forced) {
    constexpr int kEpochs = 5;
    const auto engine = make_engine({.network = network_,
                                     .input_map = InputMap::identity(case_.axes),
                                     .training = Training{.loss = Loss::squared, .batch = case_.batch},
                                     .ablation = {.grid = forced}},
                                    device_);
    engine->write(State::weights, initial_);
    engine->bind(samples());
    EpochRunner runner(*engine, {.peak_rate = 1e-3}, {.count = rows_}, case_.batch, shuffles_rows());
    const double first_loss = runner.run_epoch();
    double loss = first_loss;
    double seconds = INFINITY;
    for (int epoch = 0; epoch < kEpochs; ++epoch) {
      const Stopwatch stopwatch;
      loss = runner.run_epoch();
      seconds = std::min(seconds, stopwatch.seconds());
    }
    if (!(loss < first_loss)) fail<Error>("{}: the loss did not fall", case_.name);
    if (loss != last_loss_.value_or(loss)) fail<Error>("{}: a mapping changed the loss", case_.name);
    last_loss_ = loss;
    return 1e6 * seconds * static_cast<double>(case_.batch) / static_cast<double>(rows_);
  }

 private:
  [[nodiscard]] bool shuffles_rows() const {
    return case_.points != Points::row_by_row && case_.points != Points::in_bursts;
  }
  [[nodiscard]] Samples samples() const { return {.rows = rows_, .floats = points_, .targets = targets_}; }

  [[nodiscard]] std::array<float, kMostGridAxes> point_of(unsigned row) const {
    constexpr unsigned kSide = 2048;
    if (case_.points == Points::row_by_row) {
      const unsigned line = row / kSide;
      return {static_cast<float>(row % kSide) / kSide, static_cast<float>(line) / kSide};
    }
    constexpr unsigned kBurst = 256;
    if (case_.points == Points::in_bursts) row /= kBurst;
    std::array<float, kMostGridAxes> point{};
    for (unsigned axis = 0; axis < point.size(); ++axis) point.at(axis) = random_symmetric(axis, row);
    const float reach = case_.points == Points::on_a_sphere  ? 0.3F / std::hypot(point[0], point[1], point[2])
                        : case_.points == Points::in_a_patch ? 0.01F
                                                             : 0.5F;
    for (float& value : point) value = 0.5F + reach * value;
    return point;
  }

  const GridCase& case_;
  const ChosenDevice& device_;
  Network network_;
  std::vector<float> initial_;
  Index rows_;
  std::vector<float> points_;
  std::vector<float> targets_;
  std::optional<double> last_loss_;
};

std::string describe(const divergence::ForcedGridMapping& mapping) {
  return fmt::format("{:2} owned, {:2} on chip{}", mapping.owned_levels.value(),
                     mapping.levels_on_chip.value(), mapping.shuffles.value() ? ", shuffled" : "");
}

void measure_grid(const GridCase& c, const ChosenDevice& device, bool prints_all) {
  constexpr double kHopeless = 1.3;
  GridJob job(c, device);
  const divergence::GridMapping analysed = job.chosen();
  const divergence::ForcedGridMapping chosen{
      static_cast<int>(std::ranges::count_if(analysed.levels, &divergence::LevelMapping::owned)),
      analysed.shuffles, analysed.levels_on_chip};
  const double own = job.microseconds({});
  divergence::ForcedGridMapping best = chosen;
  double least = own;
  const auto force = [&](const divergence::ForcedGridMapping& forced) {
    const double time = job.microseconds(forced);
    if (prints_all) fmt::print("  {:8.1f}  {}\n", time, describe(forced));
    if (time < least) best = forced;
    least = std::min(least, time);
    return time;
  };
  const double plain = force({0, false, chosen.levels_on_chip});
  for (const int direction : {-1, 1}) {
    for (int owned = chosen.owned_levels.value() + direction; owned > 0 && owned <= job.levels();
         owned += direction) {
      if (force({owned, chosen.shuffles, chosen.levels_on_chip}) > kHopeless * least) break;
    }
  }
  force({best.owned_levels, !analysed.shuffles, chosen.levels_on_chip});
  force({best.owned_levels, best.shuffles, analysed.levels_on_chip > 0 ? 0 : job.levels()});
  fmt::print("{:16} {:8.1f} {:8.1f} {:6.1f}% {:8.1f} {:5.2f}  {:31} {}\n", c.name, own, least,
             100 * (own / least - 1), plain, plain / own, describe(chosen), describe(best));
  std::fflush(stdout);
}

}  // namespace
}  // namespace sprintnn::bench

int main(int count, char** arguments) try {
  using namespace sprintnn;
  std::vector<std::string> wanted(arguments + 1, arguments + count);
  const bool prints_all = std::erase(wanted, "--all") > 0;
  const std::vector<bench::GridCase> cases = bench::grid_cases();
  for (const std::string& name : wanted) {
    if (std::ranges::count(cases, name, &bench::GridCase::name) == 0)
      fail<OptionError>("there is no case {}; bench/grids.cpp lists them", name);
  }
  const ChosenDevice device = choose_device({.device = "cuda"}, kLongTraining);
  fmt::print("µs a step          chosen     best    loss  atomics  gain  {:31} best\n", "chosen");
  for (const bench::GridCase& c : cases) {
    if (wanted.empty() || std::ranges::count(wanted, c.name) > 0) bench::measure_grid(c, device, prints_all);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
