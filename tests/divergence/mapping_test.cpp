#include "divergence/mapping.hpp"

#include <gtest/gtest.h>

#include <set>

#include "divergence/analysis.hpp"
#include "divergence/known_sources.hpp"

namespace sprintnn::divergence {
namespace {

constexpr Usage kLongRun{.batch = 256, .steps = 100'000};

GatherSite shuffled_rows(int columns, int element_bytes = 4, unsigned batches = 16) {
  constexpr unsigned kRows = 100'000;
  GatherSite site{"rows", {kRows, columns, element_bytes}, {}};
  for (unsigned i = 0; i < batches * 256; ++i) site.draws.push_back(Permutation(kRows, 7)(i));
  return site;
}

GatherSite zipf_lookups(int columns, double exponent) {
  const std::vector<double> frequencies = test::zipf_frequencies(20'000, exponent, 3);
  return {"lookups", {20'000, columns}, test::draw_rows(frequencies, 16 * 256, 4), frequencies};
}

/// The sectors of each request for one tile of rows, lane by lane as `TileRows::load` is written.
std::multiset<int> sectors_as_the_kernel_loads(const RowLayout& layout, std::span<const unsigned> rows) {
  const bool pairs = layout.element_bytes == 4 && layout.columns % 2 == 0;
  std::multiset<int> requests;
  for (int tile = 0; tile < tiles_in(layout.columns); ++tile) {
    for (int i = 0; i < 8; i += pairs ? 2 : 1) {
      std::set<Index> sectors;
      for (int lane = 0; lane < kWarpLanes; ++lane) {
        const int row = lane / 4 + 8 * (i / 2 % 2);
        const int column = tile * kTile + lane % 4 * 2 + i % 2 + i / 4 * 8;
        if (row < std::ssize(rows) && column < layout.columns)
          sectors.insert((Index{rows[row]} * layout.columns + column) * layout.element_bytes / kSectorBytes);
      }
      if (!sectors.empty()) requests.insert(static_cast<int>(sectors.size()));
    }
  }
  return requests;
}

TEST(DivergenceGather, MakesTheKernelsRequests) {
  const std::vector<unsigned> rows{5, 900, 6, 41, 7, 333, 12, 4, 77, 78, 1000, 3, 500};
  for (const int element_bytes : {1, 4}) {
    for (int columns = 1; columns <= 41; ++columns) {
      const RowLayout layout{1001, columns, element_bytes};
      std::multiset<int> requests;
      for_each_request(layout, rows, [&](const Footprint& footprint) { requests.insert(footprint.sectors); });
      EXPECT_EQ(requests, sectors_as_the_kernel_loads(layout, rows)) << columns << " of " << element_bytes;
      EXPECT_EQ(std::ssize(requests), requests_per_batch(layout, std::ssize(rows)));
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

TEST(DivergenceMapping, PadsOnlyIfEnoughStepsRemain) {
  const GatherSite site = shuffled_rows(13);
  const MappingChoice choice = choose_mapping(site, kLongRun);
  EXPECT_EQ(choice.best().mapping, Mapping::pad_rows);
  EXPECT_EQ(choice.best().size, 16);
  EXPECT_EQ(choice.best().sectors, 2 * 256);
  EXPECT_EQ(choice.best().move, 100'000 * (13 + 16) / 8);
  EXPECT_EQ(choose_mapping(site, {.batch = 256, .steps = 100}).best().mapping, Mapping::in_place);
}

TEST(DivergenceMapping, RepacksOnlyRowsThatAreReadAgain) {
  Usage usage = kLongRun;
  EXPECT_EQ(choose_mapping(shuffled_rows(1), usage).best().mapping, Mapping::in_place);
  usage.readers = 8;
  EXPECT_EQ(choose_mapping(shuffled_rows(1), usage).best().mapping, Mapping::repack_epoch);
  EXPECT_EQ(choose_mapping(shuffled_rows(1), usage).best().sectors, 256 / 8);
}

TEST(DivergenceMapping, ReordersOnlySkewedRowsThatShareSectors) {
  Usage usage = kLongRun;
  usage.chip_bytes = 0;
  EXPECT_EQ(choose_mapping(zipf_lookups(1, 1.2), usage).best().mapping, Mapping::reorder_by_frequency);
  EXPECT_EQ(choose_mapping(zipf_lookups(1, 0), usage).best().mapping, Mapping::in_place);
  const MappingChoice whole_sectors = choose_mapping(zipf_lookups(8, 1.2), usage);
  EXPECT_EQ(whole_sectors.best().mapping, Mapping::in_place);
  EXPECT_EQ(whole_sectors.candidates.back().sectors, whole_sectors.best().sectors);
}

TEST(DivergenceMapping, KeepsHotRowsOnTheChipIfTheyStayFresh) {
  Usage usage = kLongRun;
  EXPECT_EQ(choose_mapping(zipf_lookups(8, 1.05), usage).best().mapping, Mapping::in_place);
  usage.lookups_per_refresh = 100'000;
  const MappingChoice choice = choose_mapping(zipf_lookups(8, 1.05), usage);
  EXPECT_EQ(choice.best().mapping, Mapping::hot_rows_on_chip);
  EXPECT_EQ(choice.best().size, usage.chip_bytes / 32);
  EXPECT_LT(choice.best().threshold, choice.candidates.front().sectors / 2);
  EXPECT_GT(choice.best().threshold, choice.best().sectors);
}

}  // namespace
}  // namespace sprintnn::divergence
