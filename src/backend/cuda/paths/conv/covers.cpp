// Times are in cycles of a multiprocessor, which issues four instructions in each.
#include "backend/cuda/paths/conv/covers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/names.hpp"

namespace sprintnn::cuda::conv {
namespace {

constexpr int kSchedulers = 4;
/// The time for each of a warp's lanes to load a line, when some of those lines are the same.
constexpr int kLoadCycles = 3;

/// The time for `units` pieces of work, each for one warp. The schedulers, the loads or one warp's latency
/// may set it.
Index cycles(const Load& load, Index units, int instructions, int loads) {
  constexpr int kLatency = 20;
  return std::max({ceil_div(units, kSchedulers) * instructions, units * loads * kLoadCycles,
                   ceil_div(units, load.warps) * (instructions + kLatency)});
}

}  // namespace

std::string product_type(const std::string& terms, const Load& load, int channels, Index phases,
                         Index sites) {
  Quickest quickest;
  sites *= load.packs;
  if (load.precision == Precision::bf16) {
    for (const int tiles : {1, 2}) {
      const Index units =
          ceil_div(phases * ceil_div(sites, 8) * ceil_div(tiles_in(channels), tiles), load.shares);
      quickest.consider(cycles(load, units, 28 + 24 * tiles, 5 + tiles),
                        fmt::format("TensorProduct<{}, {}>", terms, tiles));
    }
    return quickest.type();
  }
  for (const int quads : {1, 2}) {
    for (int each = 1; each * quads <= 4; ++each) {
      const Index items =
          ceil_div(phases * ceil_div(sites, each) * (ceil_div(channels, 8) * 2 / quads), load.shares);
      const int products = 4 * each * std::min(channels, 4 * quads);
      quickest.consider(cycles(load, ceil_div(items, kLanes), products + quads + each, quads + each),
                        fmt::format("FloatProduct<{}, {}, {}>", terms, quads, each));
    }
  }
  return quickest.type();
}

std::string gradient_type(const std::string& layer, const Load& load, int rows, int columns, Index sites) {
  constexpr int kMeetingCycles = 150;
  const bool bf16 = load.precision == Precision::bf16;
  Quickest quickest;
  for (int down = 1; down <= std::min(rows, 2); ++down) {
    for (int across = 1; across <= std::min(columns, bf16 ? 4 : 2); ++across) {
      const int units = ceil_div(rows, down) * ceil_div(columns, across);
      const int loads = 2 * down + (bf16 ? 2 : 4) * across;
      for (int sharers = 1; sharers == 1 || units * sharers <= load.warps; sharers *= 2) {
        const Index step =
            cycles(load, Index{units} * sharers,
                   (bf16 ? 40 + 6 * loads + 8 * down * across : 10 + loads + 32 * down * across), loads);
        quickest.consider(ceil_div(sites, (bf16 ? 4 : 1) * sharers) * step +
                              (sharers > 1 ? kMeetingCycles * down * (across + 1) : 0),
                          fmt::format("FilterGradient<{}, {}, {}, {}, {}>",
                                      formula_name(name_of(load.precision)), layer, down, across, sharers));
      }
    }
  }
  return quickest.type();
}

}  // namespace sprintnn::cuda::conv
