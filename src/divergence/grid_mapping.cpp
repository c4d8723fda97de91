#include "divergence/grid_mapping.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "divergence/conflicts.hpp"
#include "divergence/cumulant.hpp"
#include "divergence/sectors.hpp"

namespace sprintnn::divergence {
namespace {

constexpr Index kSampledWarps = 64;
constexpr Index kSampledPoints = kSampledWarps * kWarpLanes;
constexpr unsigned kLineBytes = 128;

// Microseconds on an H100. A global atomic, among many to different lines, and then behind others to its own.
constexpr double kAtomic = 11.5e-6;
constexpr double kQueuedAtomic = 1.3e-3;
/// Atomics mostly wait for the cache, while owners work beside them, so only this share of their time counts.
constexpr double kAtomicsShare = 0.6;
// An owner's time to read a point, to work out one corner, and for one turn in shared memory.
constexpr double kPointVisit = 0.02e-3;
constexpr double kCornerVisit = 0.11e-3;
constexpr double kTurn = 0.2e-3;
/// What reading a point in a shuffled order adds to that.
constexpr double kShuffledVisit = 0.2e-3;

/// Calls `visit(entries)` with each warp's request for each corner.
template <class Visit>
void for_each_request(const GridShape& grid, const GridLevel& level, std::span<const float> points,
                      Visit visit) {
  grid.with_axes([&](auto axes) {
    using Cell = GridCell<axes.value>;
    for (Index warp = 0; warp < kSampledWarps; ++warp) {
      std::array<std::array<unsigned, kWarpLanes>, Cell::kCorners> requests{};
      for (int lane = 0; lane < kWarpLanes; ++lane) {
        const Cell cell(level, &points[(warp * kWarpLanes + lane) * kMostGridAxes], false);
        for (int corner = 0; corner < Cell::kCorners; ++corner) requests[corner][lane] = cell.entry(corner);
      }
      for (const std::span<const unsigned> entries : requests) visit(entries);
    }
  });
}

double hottest_adds(const GridShape& grid, const GridLevel& level, const GridUsage& usage,
                    std::span<const float> points) {
  const unsigned line_entries = kLineBytes / sizeof(int) / grid.features;
  std::vector<int> counts(ceil_div(level.entries, line_entries));
  for_each_request(grid, level, points, [&](std::span<const unsigned> entries) {
    for (const unsigned entry : entries) ++counts[entry / line_entries];
  });
  // A point adds to a line about twice or not at all, since its corners come in neighbouring pairs.
  const double hits = std::min<double>(std::ranges::max(counts) / 2.0, kSampledPoints);
  const Distribution adds({{std::ranges::max(counts) / hits, hits}, {0, kSampledPoints - hits}});
  return threshold_of(sum_of_draws(adds, usage.batch), usage.alpha).level;
}

/// Fills in all that depends on the order of the points.
LevelMapping weigh_owners(LevelMapping mapping, const GridShape& grid, const GridLevel& level,
                          const GridUsage& usage, std::span<const float> points, double visit) {
  const auto share = 1 / static_cast<double>(kSampledWarps * grid.corners());
  std::vector<Distribution::Atom> turns;
  std::vector<int> by_slice(mapping.slices);
  for_each_request(grid, level, points, [&](std::span<const unsigned> entries) {
    Request request;
    request.width = grid.features * usage.number_bytes;
    for (const std::uint64_t entry : entries) request.add(entry * request.width);
    mapping.sectors += share * footprint_of(request).sectors;
    turns.push_back({static_cast<double>(add_turns(entries, mapping.slice_entries, by_slice)), 1});
  });
  const Distribution each(std::move(turns));
  mapping.turns = each.mean();
  const Index requests = ceil_div(usage.batch, kWarpLanes) * grid.corners();
  const double most_turns = threshold_of(sum_of_draws(each, requests), usage.alpha).level;
  double in_blocks = 0;
  for (const int own : by_slice) {
    const double pass = static_cast<double>(usage.batch) * (visit + kCornerVisit * grid.corners()) +
                        kTurn * most_turns * own * share / mapping.turns;
    in_blocks += mapping.pass_microseconds.emplace_back(pass) + microseconds_to_own(mapping.slice_entries);
  }
  mapping.owners_microseconds = in_blocks * grid.features / usage.multiprocessors;
  return mapping;
}

/// The times of all the owned levels, and of all the others.
struct Times {
  double owners = 0;
  double atomics = 0;

  explicit Times(std::span<const LevelMapping> levels) {
    for (const LevelMapping& level : levels)
      level.owned ? owners += level.owners_microseconds : atomics += level.atomics_microseconds;
  }

  [[nodiscard]] double side_by_side() const { return owners + kAtomicsShare * atomics; }
};

int count_owners(const Times& times, const GridUsage& usage) {
  // The update of the layers takes longer than this, and needs half the multiprocessors meanwhile.
  constexpr double kShortMicroseconds = 5;
  const double share =
      std::min(times.owners / times.side_by_side(), times.owners < kShortMicroseconds ? 0.5 : 1);
  return static_cast<int>(std::ceil(usage.multiprocessors * share));
}

}  // namespace

PointSample uniform_points() {
  std::vector<float> points(kSampledPoints * kMostGridAxes);
  for (unsigned i = 0; i < points.size(); ++i) points[i] = (1 + random_symmetric(1, i)) / 2;
  return {points, points};
}

PointSample unknown_points() {
  PointSample points = uniform_points();
  constexpr std::size_t kWarpValues = std::size_t{kWarpLanes} * kMostGridAxes;
  for (std::size_t i = 0; i < points.ordered.size(); ++i)
    points.ordered[i] = points.ordered[i - i % kWarpValues + i % kMostGridAxes];
  return points;
}

PointSample sample_points(const Samples& samples, const InputMap& map, const RowOrder& order, Index batch) {
  if (samples.on_gpu || samples.column_major) return unknown_points();
  const Index rows = std::min(batch, order.count);
  const auto add = [&](Index position, std::vector<float>& points) {
    const Index row = order[position % rows];
    for (int axis = 0; axis < map.inputs(); ++axis) {
      const float value =
          samples.lattice != nullptr
              ? samples.lattice->centre(row, axis)
              : samples.feature(row * map.row_size() + (map.is_plain() ? axis : map.source[axis]));
      points.push_back((value - map.shift[axis]) * map.scale[axis]);
    }
    points.resize(round_up(points.size(), kMostGridAxes));
  };
  const Permutation shuffle(static_cast<unsigned>(rows), 1);
  PointSample points;
  for (Index i = 0; i < kSampledPoints; ++i) {
    add(i / kWarpLanes * rows / kSampledWarps + i % kWarpLanes * kPointsAtOnce, points.ordered);
    add(shuffle(i % rows), points.shuffled);
  }
  return points;
}

int levels_on_chip(const GridShape& grid, const GridUsage& usage, const ForcedGridMapping& forced) {
  // A copy starts and ends on whole pieces of 16 bytes.
  constexpr Index kSlackBytes = 32;
  constexpr Index kFewestLookups = 1 << 18U;
  const auto fits = [&](const GridLevel& level) {
    return Index{level.entries} * grid.features * usage.number_bytes + kSlackBytes <= usage.shared_bytes;
  };
  const auto count = static_cast<int>(std::ranges::find_if_not(grid.levels, fits) - grid.levels.begin());
  if (forced.levels_on_chip) return std::min(count, *forced.levels_on_chip);
  return usage.batch * count >= kFewestLookups ? count : 0;
}

double microseconds_to_own(unsigned entries) {
  constexpr double kStart = 1.5;
  constexpr double kEntry = 0.08e-3;
  return kStart + kEntry * entries;
}

GridMapping map_grid(const GridShape& grid, const GridUsage& usage, const PointSample& points,
                     const ForcedGridMapping& forced) {
  const auto batch = static_cast<double>(usage.batch);
  std::vector<LevelMapping> ordered;
  std::vector<LevelMapping> shuffled;
  for (const GridLevel& level : grid.levels) {
    LevelMapping mapping{.slices = ceil_div(level.entries, usage.shared_bytes / sizeof(int))};
    mapping.slice_entries = ceil_div(level.entries, mapping.slices);
    mapping.hottest_adds = hottest_adds(grid, level, usage, points.shuffled);
    // One atomic adds two features.
    mapping.atomics_microseconds = ceil_div(grid.features, 2) *
                                   (kAtomic * batch * grid.corners() + kQueuedAtomic * mapping.hottest_adds);
    ordered.push_back(weigh_owners(mapping, grid, level, usage, points.ordered, kPointVisit));
    shuffled.push_back(
        weigh_owners(mapping, grid, level, usage, points.shuffled, kPointVisit + kShuffledVisit));
  }
  for (std::vector<LevelMapping>* const levels : {&ordered, &shuffled}) {
    for (int index = 0; LevelMapping & level : *levels) {
      level.owned = forced.owned_levels
                        ? index++ < *forced.owned_levels
                        : level.owners_microseconds < kAtomicsShare * level.atomics_microseconds;
    }
  }
  GridMapping mapping{.levels_on_chip = levels_on_chip(grid, usage, forced),
                      .ordered_microseconds = Times(ordered).side_by_side(),
                      .shuffled_microseconds = Times(shuffled).side_by_side()};
  mapping.shuffles = forced.shuffles.value_or(mapping.shuffled_microseconds < mapping.ordered_microseconds);
  mapping.levels = std::move(mapping.shuffles ? shuffled : ordered);
  mapping.owners = count_owners(Times(mapping.levels), usage);
  return mapping;
}

}  // namespace sprintnn::divergence
