#include "divergence/sectors.hpp"

#include <gtest/gtest.h>

#include <set>

#include "divergence/known_sources.hpp"
#include "divergence/series.hpp"

namespace sprintnn::divergence {
namespace {

Footprint footprint_with(int width, const std::function<std::uint64_t(int)>& address) {
  Request request;
  request.width = width;
  for (int lane = 0; lane < kWarpLanes; ++lane) request.add(address(lane));
  return footprint_of(request);
}

TEST(DivergenceSectors, MatchACountOfEveryByte) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 1500; ++trial) {
    Request request;
    request.width = 1 << random() % 6;
    const std::uint64_t base = random() >> 1U;
    const std::uint64_t span = std::uint64_t{1} << random() % 40;
    std::set<std::uint64_t> bytes;
    std::set<std::uint64_t> sectors;
    for (auto lanes = 1 + random() % kWarpLanes; lanes > 0; --lanes) {
      const std::uint64_t address = base + random() % span;
      request.add(address);
      for (int i = 0; i < request.width; ++i) sectors.insert(*bytes.insert(address + i).first / kSectorBytes);
    }
    const Footprint footprint = footprint_of(request);
    ASSERT_EQ(footprint.sectors, sectors.size()) << "trial " << trial;
    ASSERT_EQ(footprint.ideal, ceil_div(bytes.size(), kSectorBytes)) << "trial " << trial;
  }
}

TEST(DivergenceSectors, NameThePattern) {
  const auto summary = [](const Footprint& f) { return std::tuple(f.wasted(), f.pattern, f.extent); };
  EXPECT_EQ(summary(footprint_with(4, [](int) { return 64; })), std::tuple(0, Pattern::contiguous, 4));
  EXPECT_EQ(summary(footprint_with(4, [](int i) { return 128 - 4 * i; })),
            std::tuple(1, Pattern::contiguous, 128));
  EXPECT_EQ(summary(footprint_with(4, [](int i) { return i / 2 * 256; })),
            std::tuple(14, Pattern::strided, 256));
  EXPECT_EQ(summary(footprint_with(4, [](int i) { return i / 4 * 640 + i % 4 * 4; })),
            std::tuple(4, Pattern::short_runs, 16));
  EXPECT_EQ(summary(footprint_with(4, [](int i) { return i * i * 32; })),
            std::tuple(28, Pattern::scattered, 4));
}

TEST(DivergenceSectors, AStrideCountsAsItsAddressesDo) {
  const auto fields = [](const Footprint& f) { return std::tuple(f.sectors, f.ideal, f.pattern, f.extent); };
  for (const int width : {1, 4, 16}) {
    for (int stride = -20; stride <= 40; ++stride) {
      for (int first = 1000; first < 1000 + kSectorBytes; first += 3) {
        ASSERT_EQ(fields(footprint_of(first, stride, kWarpLanes, width)),
                  fields(footprint_with(width, [&](int lane) { return first + lane * stride; })));
      }
    }
  }
}

TEST(DivergenceSeries, IsRegularOnlyIfItRepeatsToTheEnd) {
  Series series(100'000);
  EXPECT_EQ(period_of(series), 1);
  for (std::size_t i = 0; i < series.size(); i += 7) series[i] = 3;
  EXPECT_EQ(period_of(series), 7);
  EXPECT_EQ(largest_window(series, 8), 6);
  series.back() = 1;
  EXPECT_EQ(period_of(series), std::nullopt);
  EXPECT_EQ(period_of({0, 1, 0, 1}), std::nullopt);
  EXPECT_EQ(window_sums({1, 2, 3, 4, 5}, 2), (std::vector{3.0, 7.0}));
}

}  // namespace
}  // namespace sprintnn::divergence
