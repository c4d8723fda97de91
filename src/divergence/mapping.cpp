#include "divergence/mapping.hpp"

#include <algorithm>
#include <numeric>

#include "divergence/cumulant.hpp"
#include "divergence/gather_time.hpp"

namespace sprintnn::divergence {
namespace {

/// Shares of the whole run. A smaller gain is within the error of the estimates.
constexpr double kLeastGain = 0.02;
constexpr double kMostExamining = 0.01;

double over_run(double per_step, const Usage& usage) { return per_step * static_cast<double>(usage.steps); }

/// The share of a table's lookups that no cache will hold: by Good and Turing's estimate, that of the
/// categories which were seen once.
double cold_share(std::span<const double> frequencies) {
  if (frequencies.empty()) return 1;
  return static_cast<double>(std::ranges::count(frequencies, 1.0)) /
         std::max(1.0, std::accumulate(frequencies.begin(), frequencies.end(), 0.0));
}

Candidate count_candidate(Mapping mapping, std::span<const RowLayout> layout, const GatherSite& site,
                          const Usage& usage, Index hot_rows = 0) {
  std::vector<unsigned> draws = site.draws;
  std::ranges::replace_if(draws, [&](unsigned row) { return row < hot_rows; }, kNoRow);
  const bool repacked = mapping == Mapping::repack_epoch;
  if (repacked) std::iota(draws.begin(), draws.end(), 0U);
  double total = 0;
  for_each_request(layout, draws, [&](const Footprint& footprint) { total += footprint.sectors; });

  const auto batch = static_cast<double>(usage.batch);
  Candidate candidate{.mapping = mapping,
                      .size = hot_rows > 0 ? hot_rows : layout.front().pitch,
                      .sectors = total / static_cast<double>(draws.size()) * batch};
  // Nothing is random in a repacked epoch.
  candidate.threshold =
      repacked
          ? candidate.sectors
          : threshold_of(sum_of_draws(row_cost(layout, site.frequencies, hot_rows), usage.batch), usage.alpha)
                .level;
  const bool consecutive = repacked || (site.frequencies.empty() && usage.batch >= layout.front().rows);
  candidate.gather = request_time(candidate.sectors, usage) +
                     (consecutive ? consecutive_time(layout, usage)
                                  : scattered_time(layout, batch * cold_share(site.frequencies), usage));
  return candidate;
}

Candidate pad_candidate(const GatherSite& site, const Usage& usage) {
  Candidate candidate = count_candidate(Mapping::pad_rows, site.records, site, usage);
  candidate.move = copy_time(site);
  return candidate;
}

std::vector<Candidate> row_candidates(const GatherSite& site, const Usage& usage) {
  Candidate repack = count_candidate(Mapping::repack_epoch, site.records, site, usage);
  repack.move = over_run(repack_time(site, usage), usage);
  std::vector candidates{repack};
  if (!site.needs_records)
    candidates.insert(candidates.begin(), count_candidate(Mapping::in_place, site.arrays, site, usage));
  if (site.records.front().rows * site.records.front().row_bytes() <= usage.spare_bytes)
    candidates.insert(candidates.begin() + 1, pad_candidate(site, usage));
  return candidates;
}

GatherSite reordered_site(const GatherSite& original) {
  GatherSite site = original;
  const std::vector<unsigned> order = by_frequency(site.frequencies);
  std::vector<unsigned> places(order.size());
  for (unsigned place = 0; place < order.size(); ++place) {
    places[order[place]] = place;
    site.frequencies[place] = original.frequencies[order[place]];
  }
  for (unsigned& row : site.draws) row = row == kNoRow ? row : places[row];
  return site;
}

/// Hot rows are the first of the reordered table, so that one comparison finds them.
std::vector<Candidate> table_candidates(const GatherSite& original, const Usage& usage) {
  RowLayout table = original.arrays.front();
  std::vector candidates{count_candidate(Mapping::in_place, original.arrays, original, usage)};
  if (original.records.front().pitch != table.columns) candidates.push_back(pad_candidate(original, usage));
  const GatherSite site = reordered_site(original);
  const double move = examining_time(table) + copy_time(site);
  candidates.emplace_back(count_candidate(Mapping::reorder_by_frequency, site.arrays, site, usage)).move =
      move;

  // A copy pays if it is used more than once before it goes stale.
  const double samples = std::accumulate(site.frequencies.begin(), site.frequencies.end(), 0.0);
  const auto lookups = static_cast<double>(usage.lookups_per_refresh);
  table.rows = std::min<Index>(
      usage.chip_bytes / table.row_bytes(),
      std::ranges::count_if(site.frequencies, [&](double count) { return count * lookups > samples; }));
  if (table.rows == 0) return candidates;
  const double refreshed = static_cast<double>(usage.batch * table.sectors()) / lookups;
  candidates.emplace_back(count_candidate(Mapping::hot_rows_on_chip, site.arrays, site, usage, table.rows))
      .move = move + over_run(request_time(refreshed, usage), usage);
  return candidates;
}

}  // namespace

std::vector<unsigned> by_frequency(std::span<const double> frequencies) {
  std::vector<unsigned> order(frequencies.size());
  std::iota(order.begin(), order.end(), 0U);
  const auto unused =
      std::ranges::stable_partition(order, [&](unsigned row) { return frequencies[row] > 0; });
  std::sort(order.begin(), unused.begin(), [&](unsigned a, unsigned b) {
    return frequencies[a] != frequencies[b] ? frequencies[a] > frequencies[b] : a < b;
  });
  return order;
}

bool worth_examining(const RowLayout& table, const Usage& usage) {
  return examining_time(table) <= kMostExamining * over_run(usage.step_microseconds, usage);
}

MappingChoice choose_mapping(const GatherSite& site, const Usage& usage) {
  const bool is_table = !site.frequencies.empty();
  MappingChoice choice{is_table ? table_candidates(site, usage) : row_candidates(site, usage)};
  const auto cost = [&](const Candidate& candidate) {
    return over_run(candidate.gather, usage) + candidate.move;
  };
  const double plain = cost(choice.candidates.front());
  double best = kLeastGain * (plain + over_run(usage.step_microseconds, usage));
  for (std::size_t i = 1; i < choice.candidates.size(); ++i) {
    Candidate& candidate = choice.candidates[i];
    candidate.net_saving = plain - cost(candidate);
    if (candidate.net_saving > best && (!is_table || worth_examining(site.arrays.front(), usage))) {
      best = candidate.net_saving;
      choice.chosen = i;
    }
  }
  return choice;
}

}  // namespace sprintnn::divergence
