#include "divergence/mapping.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "divergence/cumulant.hpp"

namespace sprintnn::divergence {
namespace {

/// A smaller gain is within what a count of sectors can say about time.
constexpr double kLeastGain = 0.05;

Candidate count_candidate(Mapping mapping, const GatherSite& site, const Usage& usage, Index hot_rows = 0) {
  std::vector<unsigned> draws = site.draws;
  std::ranges::replace_if(draws, [&](unsigned row) { return row < hot_rows; }, kNoRow);
  const Index batches = std::ssize(draws) / usage.batch;
  double total = 0;
  double worst = 0;
  for (Index batch = 0; batch < batches; ++batch) {
    double sectors = 0;
    for_each_request(site.layout, std::span(draws).subspan(batch * usage.batch, usage.batch),
                     [&](const Footprint& footprint) { sectors += footprint.sectors; });
    total += sectors;
    worst = std::max(worst, sectors);
  }
  // Nothing is random in a repacked epoch.
  const double threshold =
      mapping == Mapping::repack_epoch
          ? worst
          : threshold_of(sum_of_draws(row_cost(site.layout, site.frequencies, hot_rows), usage.batch),
                         usage.alpha)
                .level;
  return {.mapping = mapping, .sectors = total / static_cast<double>(batches), .threshold = threshold};
}

/// Padded so, no request's piece of a row crosses a sector.
RowLayout padded_layout(RowLayout layout) {
  constexpr int kPiece = 8;
  layout.columns = layout.columns < kPiece ? static_cast<int>(std::bit_ceil<unsigned>(layout.columns))
                                           : round_up(layout.columns, kPiece);
  return layout;
}

Candidate pad_candidate(GatherSite site, const Usage& usage) {
  const Index before = site.layout.sectors();
  site.layout = padded_layout(site.layout);
  Candidate candidate = count_candidate(Mapping::pad_rows, site, usage);
  candidate.size = site.layout.columns;
  candidate.move = static_cast<double>(before + site.layout.sectors());
  return candidate;
}

Candidate repack_candidate(GatherSite site, const Usage& usage) {
  // The copy reads each row's sectors once, and writes them without gaps.
  const Index bytes = site.layout.row_bytes();
  const Index read = bytes + kSectorBytes - std::gcd(bytes, Index{kSectorBytes});
  std::iota(site.draws.begin(), site.draws.end(), 0U);
  Candidate candidate = count_candidate(Mapping::repack_epoch, site, usage);
  candidate.move = static_cast<double>(read + bytes) / kSectorBytes * static_cast<double>(usage.batch) *
                   static_cast<double>(usage.steps);
  return candidate;
}

GatherSite reordered_site(GatherSite site) {
  const std::vector<unsigned> order = by_frequency(site.frequencies);
  std::vector<unsigned> places(order.size());
  for (unsigned place = 0; place < order.size(); ++place) places[order[place]] = place;
  for (unsigned& row : site.draws) row = row == kNoRow ? row : places[row];
  std::ranges::sort(site.frequencies, std::greater());
  return site;
}

/// Hot rows are the first of the reordered table, so that one comparison finds them.
void add_table_candidates(const GatherSite& original, const Usage& usage,
                          std::vector<Candidate>& candidates) {
  const GatherSite site = reordered_site(original);
  const double samples = std::accumulate(site.frequencies.begin(), site.frequencies.end(), 0.0);
  // The table and every sample's code are read and written once.
  const double move =
      2 * (static_cast<double>(site.layout.sectors()) + samples * sizeof(float) / kSectorBytes);
  candidates.emplace_back(count_candidate(Mapping::reorder_by_frequency, site, usage)).move = move;

  // A copy pays if it is used more than once before it goes stale.
  const auto lookups = static_cast<double>(usage.lookups_per_refresh);
  RowLayout hot = site.layout;
  hot.rows = std::min<Index>(
      usage.chip_bytes / hot.row_bytes(),
      std::ranges::count_if(site.frequencies, [&](double count) { return count / samples * lookups > 1; }));
  if (hot.rows == 0) return;
  Candidate& candidate =
      candidates.emplace_back(count_candidate(Mapping::hot_rows_on_chip, site, usage, hot.rows));
  const double refreshes =
      static_cast<double>(usage.steps) * static_cast<double>(usage.batch) * usage.readers / lookups;
  candidate.size = hot.rows;
  candidate.move = move + std::max(1.0, refreshes) * static_cast<double>(hot.sectors());
}

}  // namespace

std::vector<unsigned> by_frequency(std::span<const double> frequencies) {
  std::vector<unsigned> order(frequencies.size());
  std::iota(order.begin(), order.end(), 0U);
  std::ranges::sort(order, [&](unsigned a, unsigned b) {
    return frequencies[a] != frequencies[b] ? frequencies[a] > frequencies[b] : a < b;
  });
  return order;
}

MappingChoice choose_mapping(const GatherSite& site, const Usage& usage) {
  MappingChoice choice{.candidates = {count_candidate(Mapping::in_place, site, usage)}};
  if (padded_layout(site.layout).columns != site.layout.columns)
    choice.candidates.push_back(pad_candidate(site, usage));
  if (site.frequencies.empty()) {
    choice.candidates.push_back(repack_candidate(site, usage));
  } else {
    add_table_candidates(site, usage, choice.candidates);
  }
  const double reads = static_cast<double>(usage.steps) * usage.readers;
  const double in_place = choice.candidates.front().sectors;
  double best = kLeastGain * in_place * reads;
  for (std::size_t i = 1; i < choice.candidates.size(); ++i) {
    Candidate& candidate = choice.candidates[i];
    candidate.net_saving = (in_place - candidate.sectors) * reads - candidate.move;
    if (candidate.net_saving > best) {
      best = candidate.net_saving;
      choice.chosen = i;
    }
  }
  return choice;
}

}  // namespace sprintnn::divergence
