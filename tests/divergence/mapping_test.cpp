#include "divergence/mapping.hpp"

#include <gtest/gtest.h>

#include <set>

#include "divergence/analysis.hpp"
#include "divergence/known_sources.hpp"

namespace sprintnn::divergence {
namespace {

constexpr Usage kLongRun{.batch = 256, .steps = 1'000'000, .step_microseconds = 5};

GatherSite shuffled_rows(int columns, int element_bytes = 4, unsigned batches = 16) {
  constexpr unsigned kRows = 100'000;
  GatherSite site{"rows", {{kRows, columns, element_bytes}}, {}};
  for (unsigned i = 0; i < batches * 256; ++i) site.draws.push_back(Permutation(kRows, 7)(i));
  return site;
}

GatherSite zipf_lookups(int columns, double exponent) {
  const std::vector<double> frequencies = test::zipf_frequencies(20'000, exponent, 3);
  return {"lookups", {{20'000, columns}}, test::draw_rows(frequencies, 16 * 256, 4), frequencies};
}

/// The sectors of each request for one tile of rows, lane by lane as `TileRows::load` is written.
std::multiset<int> sectors_as_the_kernel_loads(const RowLayout& layout, std::span<const unsigned> rows) {
  const bool pairs = layout.element_bytes == 4 && layout.columns % 2 == 0;
  const Index pitch = layout.pitch != 0 ? layout.pitch : layout.columns;
  std::multiset<int> requests;
  for (int tile = 0; tile < tiles_in(layout.columns); ++tile) {
    for (int i = 0; i < 8; i += pairs ? 2 : 1) {
      std::set<Index> sectors;
      for (int lane = 0; lane < kWarpLanes; ++lane) {
        const int row = lane / 4 + 8 * (i / 2 % 2);
        const int column = tile * kTile + lane % 4 * 2 + i % 2 + i / 4 * 8;
        if (row >= std::ssize(rows) || column >= layout.columns) continue;
        const Index place = rows[row] * pitch + layout.offset + column;
        sectors.insert(place * layout.element_bytes / kSectorBytes);
      }
      if (!sectors.empty()) requests.insert(static_cast<int>(sectors.size()));
    }
  }
  return requests;
}

TEST(DivergenceGather, MakesTheKernelsRequests) {
  const std::vector<unsigned> rows{5, 900, 6, 41, 7, 333, 12, 4, 77, 78, 1000, 3, 500};
  for (int columns = 1; columns <= 41; ++columns) {
    for (const RowLayout& layout : {RowLayout{1001, columns, 1}, RowLayout{1001, columns, 4},
                                    as_records({{1001, 3}, {1001, columns}}).back()}) {
      std::multiset<int> requests;
      for_each_request({&layout, 1}, rows,
                       [&](const Footprint& footprint) { requests.insert(footprint.sectors); });
      EXPECT_EQ(requests, sectors_as_the_kernel_loads(layout, rows)) << columns;
      EXPECT_EQ(std::ssize(requests), requests_per_batch({&layout, 1}, std::ssize(rows)));
    }
  }
}

TEST(DivergenceGather, ARecordKeepsItsArraysApartAndAligned) {
  for (int features = 1; features <= 20; ++features) {
    for (int targets = 0; targets <= 8; ++targets) {
      int end = 0;
      for (const RowLayout& array : as_records({{9, features, 1}, {9, targets}, {9, 1}})) {
        EXPECT_GE(array.offset, end);
        end = array.offset + array.columns;
        EXPECT_LE(end, array.pitch);
        EXPECT_TRUE(array.row_bytes() % kSectorBytes == 0 || kSectorBytes % array.row_bytes() == 0);
        EXPECT_EQ(array.columns > 0 ? array.address(5, 0) / 4 % std::gcd(array.columns, 4) : 0, 0);
      }
    }
  }
}

TEST(DivergenceGather, ItsThresholdHoldsForShuffledBatches) {
  Usage usage = kLongRun;
  usage.alpha = 0.05;
  const Finding finding = analyse_gather({shuffled_rows(6, 4, 390)}, usage, 1).findings.front();
  EXPECT_FALSE(finding.regular);
  EXPECT_EQ(finding.tail->sums.size(), 390);
  EXPECT_LE(finding.tail->flagged.size(), 0.05 * 390);
  EXPECT_NEAR(finding.tail->per_window.mean, static_cast<double>(finding.counts.sectors) / 390, 1);
  EXPECT_LT(finding.tail->threshold.level, 1.06 * finding.tail->per_window.mean);
}

TEST(DivergenceMapping, LeavesAlignedRowsInPlace) {
  const Finding finding = analyse_gather({shuffled_rows(64)}, kLongRun, 1).findings.front();
  EXPECT_TRUE(finding.regular);
  EXPECT_EQ(finding.counts.wasted(), 0);
  EXPECT_EQ(finding.mapping->best().mapping, Mapping::in_place);
}

/// Rows of features and one target, far more than the cache holds.
GatherSite large_table(int columns, bool column_major = false) {
  constexpr unsigned kRows = 16'000'000;
  GatherSite site{
      "rows", {{.rows = kRows, .columns = columns, .column_major = column_major}, {kRows, 1}}, {}};
  site.needs_records = column_major;
  for (unsigned i = 0; i < 512; ++i) site.draws.push_back(Permutation(kRows, 7)(i));
  return site;
}

TEST(DivergenceMapping, PadsOnlyIfEnoughStepsRemainAndTheGatherMatters) {
  const GatherSite site = large_table(13);
  Usage usage{.batch = 65536, .steps = 10'000, .step_microseconds = 20};
  const MappingChoice choice = choose_mapping(site, usage);
  EXPECT_EQ(choice.best().mapping, Mapping::pad_rows);
  EXPECT_EQ(choice.best().size, 16);
  // Two requests for each eight of the odd number of columns, and one for the target.
  EXPECT_EQ(choice.best().sectors, 5 * 65536);
  EXPECT_NEAR(choice.best().net_saving,
              (choice.candidates.front().gather - choice.best().gather) * 10'000 - choice.best().move, 1e-6);
  usage.steps = 100;
  EXPECT_EQ(choose_mapping(site, usage).best().mapping, Mapping::in_place);
  EXPECT_EQ(choose_mapping(site, {.batch = 65536, .steps = 10'000, .step_microseconds = 5000}).best().mapping,
            Mapping::in_place);
}

TEST(DivergenceMapping, RepacksColumnsThatHaveNoRoomForACopy) {
  Usage usage = kLongRun;
  EXPECT_EQ(choose_mapping(large_table(60, true), usage).best().mapping, Mapping::pad_rows);
  usage.spare_bytes = 1 << 30U;
  EXPECT_EQ(choose_mapping(large_table(60, true), usage).best().mapping, Mapping::repack_epoch);
}

TEST(DivergenceMapping, CountsATablesLookupsAndLeavesItInPlace) {
  const MappingChoice choice = choose_mapping(zipf_lookups(16, 1.05), kLongRun);
  ASSERT_EQ(choice.candidates.size(), 1);
  EXPECT_EQ(choice.best().mapping, Mapping::in_place);
  // A row is two sectors, and rows of one request that are the same category share them.
  EXPECT_LT(choice.best().sectors, 2 * 256);
  EXPECT_GE(choice.best().threshold, 2 * 256);
}

}  // namespace
}  // namespace sprintnn::divergence
