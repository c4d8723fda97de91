// What the list of cases leaves open about a hash grid: its edges, its slopes, and its mappings on a GPU.
#include <fmt/ranges.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "backend/cuda/paths/grid/owner_tasks.hpp"
#include "backend/reference/reference_engine.hpp"
#include "divergence/conflicts.hpp"
#include "net/coordinates.hpp"
#include "net/network_spec.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"

namespace sprintnn::test {
namespace {

TEST(HashGrid, HasThePublishedSidesAndHash) {
  const Network network = build_network("hashgrid:levels=3:log2=10:base=16:growth=1.5", Network(2), 1);
  const GridShape& grid = *network.grid();
  EXPECT_EQ(grid.levels, (std::vector<GridLevel>{
                             {15, 16, 0, 256, false}, {23, 24, 256, 576, false}, {35, 36, 832, 1024, true}}));
  // At (0.25, 0.5) the positions are (4.25, 8) on the first level, and (9.25, 18) on the last.
  const std::array point{0.25F, 0.5F};
  const GridCell<2> coarse(grid.levels[0], point.data(), false);
  EXPECT_EQ(coarse.entry(1), 5 + 8 * 16);
  EXPECT_EQ(coarse.weight(1), 0.25F);
  EXPECT_EQ(GridCell<2>(grid.levels[2], point.data(), false).entry(3), (10 ^ 19 * 2654435761U) % 1024);
}

TEST(HashGrid, ItsSlopesMatchFiniteDifferences) {
  for (const std::string blend : {"linear", "smoothstep"}) {
    const Network network =
        build_network("hashgrid:levels=3:log2=6:base=3:growth=2:blend=" + blend, Network(3), 1);
    const std::vector<float> weights = busy_parameters(network, 1);
    EngineSpec spec{network, InputMap::identity(3)};
    reference::ReferenceEngine<double> forward(spec);
    spec.prediction = Prediction::input_gradient;
    reference::ReferenceEngine<double> backward(spec);
    // No nudge leaves its cell.
    std::vector point{0.2F, 0.57F, 0.81F};
    const std::vector seed{1.0F};
    const Samples samples{.rows = 1, .floats = point, .targets = seed};
    const std::vector<float> slopes = predictions_at(backward, weights, samples);
    for (int axis = 0; axis < 3; ++axis) {
      constexpr float kNudge = 1.0F / 2048;
      point[axis] += kNudge;
      const float above = predictions_at(forward, weights, samples)[0];
      point[axis] -= 2 * kNudge;
      const float below = predictions_at(forward, weights, samples)[0];
      point[axis] += kNudge;
      EXPECT_NEAR((above - below) / (2 * kNudge), slopes[axis], 1e-3) << blend;
      EXPECT_GT(std::abs(slopes[axis]), 1e-2);
    }
  }
}

class GridEdges : public PublicBackendTest {};

TEST_P(GridEdges, APointOutsideTheBoxCountsAsTheNearestAndNanStaysInItsRow) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Network network = build_network("hashgrid:levels=4:log2=6:base=4:growth=2.3", Network(2), 1);
  const std::vector<float> weights = busy_parameters(network, 1);
  const auto engine =
      GetParam().make({network, InputMap::identity(2), Training{.loss = Loss::squared, .batch = 5}});
  const std::vector<float> outside{-kInfinity, kInfinity, 3e38F, 1.0001F, -1e-30F, -7, 0.3F, 5e9F, NAN, 0.5F};
  const std::vector<float> nearest{0, 1, 1, 1, 0, 0, 0.3F, 1};
  const std::vector<float> expected = predictions_at(*engine, weights, {.rows = 4, .floats = nearest});
  const std::vector<float> targets(5, 1);
  const std::vector<float> found =
      predictions_at(*engine, weights, {.rows = 5, .floats = outside, .targets = targets});
  EXPECT_LT(relative_error(std::span(found).first(4), expected), 1e-6);
  EXPECT_TRUE(std::isnan(found[4]));
  const StepValues step = OptimizerSchedule().values(0);
  EXPECT_TRUE(std::isnan(engine->train({{.count = 5}, 0, {&step, 1}})));
}

TEST_P(GridEdges, ALatticeGivesTheBitsOfItsRowsWrittenOut) {
  const Network network =
      build_network("hashgrid:levels=4:log2=6:base=2:growth=2,dense:16,tanh", Network(3), 2);
  // The sides are powers of two, by which every device divides exactly.
  std::vector<std::uint16_t> values(std::size_t{8} * 4 * 16 * 2);
  std::iota(values.begin(), values.end(), 0);
  const Lattice lattice{3, {8, 4, 16}, {2, 16, 64}, 1, 2, values.data(), 2, 500, 1.0F / 512};
  std::vector<float> centres;
  std::vector<float> targets;
  for (int cell = 0; cell < lattice.cells(); ++cell) {
    const std::array at{cell % 8, cell / 8 % 4, cell / 32};
    for (int axis = 0; axis < 3; ++axis)
      centres.push_back((static_cast<float>(at[axis]) + 0.5F) / static_cast<float>(lattice.sides[axis]));
    for (int channel = 0; channel < 2; ++channel)
      targets.push_back(static_cast<float>(2 * cell + channel - 500) / 512);
  }
  const auto after_training = [&](const Samples& samples) {
    const auto engine =
        GetParam().make({network, InputMap::identity(3), Training{.loss = Loss::squared, .batch = 200}});
    engine->write(State::weights, busy_parameters(network, 1));
    engine->bind(samples);
    const std::vector steps(3, OptimizerSchedule().values(0));
    engine->train({{.count = samples.rows, .split = {512, 3}}, 0, steps});
    return predictions_at(*engine, engine->read(State::weights), samples);
  };
  EXPECT_EQ(relative_error(after_training({.rows = 512, .lattice = &lattice}),
                           after_training({.rows = 512, .floats = centres, .targets = targets})),
            0);
}

INSTANTIATE_TEST_SUITE_P(, GridEdges, testing::ValuesIn(public_backends()),
                         testing::PrintToStringParamName());

using GridOnGpu = GpuTest;

TEST_F(GridOnGpu, NoMappingChangesABit) {
  for (const auto& [name, precision] : {std::pair{"GridInSlices", Precision::fp32},
                                        {"GridInSlices", Precision::bf16},
                                        {"StreamedGrid", Precision::bf16}}) {
    const Problem problem(case_named(name));
    const auto weights_under = [&](const divergence::ForcedGridMapping& forced) {
      using testing::HasSubstr;
      EngineSpec spec = problem.spec;
      spec.precision = precision;
      spec.ablation.grid = forced;
      const auto engine = cuda::make_cuda_engine(spec, 0, cuda::PathKind::streaming);
      problem.load_into(*engine);
      const std::vector steps(2, problem.schedule.values(0));
      engine->train({problem.rows, 0, steps});
      EXPECT_THAT(fmt::format("{}", fmt::join(engine->notes(), " ")),
                  testing::AllOf(HasSubstr(fmt::format("look up {} of", forced.levels_on_chip.value())),
                                 HasSubstr(fmt::format("gradient of {} of", forced.owned_levels.value())),
                                 HasSubstr(forced.shuffles.value() ? "shuffled" : "own order")));
      return engine->read(State::weights);
    };
    const std::vector<float> by_atomics = weights_under({0, false, 0});
    EXPECT_NE(by_atomics, problem.initial);
    for (const divergence::ForcedGridMapping& forced :
         {divergence::ForcedGridMapping{0, true, 4}, {3, false, 2}, {8, false, 0}, {8, true, 4}})
      EXPECT_EQ(relative_error(weights_under(forced), by_atomics), 0) << name << forced.owned_levels.value();
  }
}

TEST(GridMapping, LanesTakeTurnsWithinABankOfEachSlice) {
  using Words = std::vector<unsigned>;
  const auto turns_of = [](const Words& words) {
    std::array<int, 3> by_slice{};
    const int sum = divergence::add_turns(words, 100, by_slice);
    return std::array{by_slice[0], by_slice[1], by_slice[2], sum};
  };
  EXPECT_EQ(turns_of({0, 1, 2, 35}), (std::array{1, 0, 0, 1}));
  EXPECT_EQ(turns_of({7, 7, 39, 8}), (std::array{3, 0, 0, 3}));
  EXPECT_EQ(turns_of({7, 107, 7, 250, 139, 171}), (std::array{2, 3, 1, 6}));
}

TEST(GridMapping, TheOwnersTakeEachValueOverTheWholeBatchOnce) {
  const Network network = build_network("hashgrid:log2=16", Network(2), 1);
  const GridShape& grid = *network.grid();
  for (const auto& [batch, owned] : {std::pair{1, 16}, {9000, 9}, {16384, 16}, {1 << 18, 1}, {1 << 20, 16}}) {
    const divergence::GridMapping mapping = map_grid(grid, {batch}, divergence::uniform_points(), {owned});
    const cuda::grid::OwnerTasks dealt = cuda::grid::deal_slices(grid, mapping, batch);
    EXPECT_LE(dealt.owners(), mapping.owners);
    EXPECT_EQ(dealt.starts.back(), std::ssize(dealt.tasks));
    std::vector<int> shares(Index{grid.levels[owned - 1].end()} * grid.features);
    for (const cuda::grid::OwnerTask& task : dealt.tasks) {
      for (Index entry = 0; entry < task.entries; ++entry)
        shares.at((grid.levels[task.level].first + task.first_entry + entry) * grid.features +
                  task.feature) += task.end_share - task.first_share;
    }
    EXPECT_EQ(std::ranges::count(shares, cuda::grid::OwnerTask::kShares), std::ssize(shares)) << batch;
  }
}

int owned_levels_of(const divergence::GridMapping& mapping) {
  return static_cast<int>(std::ranges::count_if(mapping.levels, &divergence::LevelMapping::owned));
}

TEST(GridMapping, FollowsTheLevelsSizeAndThePointsOrderAndSpread) {
  const Network network = build_network("hashgrid", Network(2), 1);
  constexpr Index kBatch = 1 << 18U;
  const auto mapping_of = [&](const Samples& samples, const InputMap& map, const Permutation& split) {
    return map_grid(*network.grid(), {kBatch},
                    divergence::sample_points(samples, map, {.count = kBatch, .split = split}, kBatch));
  };
  const Lattice lattice{2, {512, 512, 1}};
  const Samples cells{.rows = kBatch, .lattice = &lattice};
  const divergence::GridMapping random = mapping_of(cells, InputMap::identity(2), {kBatch, 1});
  EXPECT_FALSE(random.shuffles);
  EXPECT_TRUE(random.levels.front().owned);
  EXPECT_FALSE(random.levels.back().owned);
  // Long runs of points in one cell make every lane of a warp wait for the others.
  EXPECT_TRUE(map_grid(*network.grid(), {kBatch}, divergence::unknown_points()).shuffles);
  // In a patch of a 500th of each side, even the finest level is a few hot entries.
  const divergence::GridMapping clustered = mapping_of(cells, {{0, 0}, {0.002F, 0.002F}}, {kBatch, 1});
  EXPECT_GT(owned_levels_of(clustered), owned_levels_of(random));
}

}  // namespace
}  // namespace sprintnn::test
