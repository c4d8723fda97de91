#include "divergence/mapping.hpp"

#include <algorithm>
#include <numeric>

#include "divergence/cumulant.hpp"
#include "divergence/gather_time.hpp"

namespace sprintnn::divergence {
namespace {

/// A share of the whole run. A smaller gain is within the error of the estimates.
constexpr double kLeastGain = 0.02;

double over_run(double per_step, const Usage& usage) { return per_step * static_cast<double>(usage.steps); }

/// The share of a table's lookups that no cache will hold: by Good and Turing's estimate, that of the
/// categories which were seen once.
double cold_share(std::span<const double> frequencies) {
  if (frequencies.empty()) return 1;
  return static_cast<double>(std::ranges::count(frequencies, 1.0)) /
         std::max(1.0, std::accumulate(frequencies.begin(), frequencies.end(), 0.0));
}

Candidate count_candidate(Mapping mapping, std::span<const RowLayout> layout, const GatherSite& site,
                          const Usage& usage) {
  std::vector<unsigned> draws = site.draws;
  const bool repacked = mapping == Mapping::repack_epoch;
  if (repacked) std::iota(draws.begin(), draws.end(), 0U);
  double total = 0;
  for_each_request(layout, draws, [&](const Footprint& footprint) { total += footprint.sectors; });

  const auto batch = static_cast<double>(usage.batch);
  Candidate candidate{.mapping = mapping,
                      .size = layout.front().pitch,
                      .sectors = total / static_cast<double>(draws.size()) * batch};
  // Nothing is random in a repacked epoch.
  candidate.threshold =
      repacked
          ? candidate.sectors
          : threshold_of(sum_of_draws(row_cost(layout, site.frequencies), usage.batch), usage.alpha).level;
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

}  // namespace

MappingChoice choose_mapping(const GatherSite& site, const Usage& usage) {
  const bool is_table = !site.frequencies.empty();
  MappingChoice choice{is_table ? std::vector{count_candidate(Mapping::in_place, site.arrays, site, usage)}
                                : row_candidates(site, usage)};
  const auto cost = [&](const Candidate& candidate) {
    return over_run(candidate.gather, usage) + candidate.move;
  };
  const double plain = cost(choice.candidates.front());
  double best = kLeastGain * (plain + over_run(usage.step_microseconds, usage));
  for (std::size_t i = 1; i < choice.candidates.size(); ++i) {
    Candidate& candidate = choice.candidates[i];
    candidate.net_saving = plain - cost(candidate);
    if (candidate.net_saving > best) {
      best = candidate.net_saving;
      choice.chosen = i;
    }
  }
  return choice;
}

}  // namespace sprintnn::divergence
