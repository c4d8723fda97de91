#include "divergence/analysis.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "divergence/block_estimate.hpp"
#include "divergence/remedy.hpp"
#include "divergence/series.hpp"

namespace sprintnn::divergence {
namespace {

constexpr Index kUsualWindow = 1024;
constexpr int kAnnealedMaps = 100;

bool is_regular(const Site& site) {
  const std::optional<Index> period = period_of(site.series);
  return period && !(*period == 1 && site.varies_later);
}

Finding count_site(const SiteName& name, const Site& site) {
  return {.name = name,
          .access = site.access,
          .source_line = site.source_line,
          .counts = site.counts,
          .regular = is_regular(site)};
}

Cumulant constant_cost(double cost) { return sum_of_draws(Distribution({{cost, 1}}), 1); }

/// The tail of a site of the reference, or why it has none.
std::variant<Tail, std::string> calibrate(const Site& site, double alpha) {
  if (std::ssize(site.series) >= kFewestRequests && is_regular(site)) {
    const double most = largest_window(site.series, kUsualWindow);
    return Tail{.window = kUsualWindow,
                .per_term = constant_cost(most / kUsualWindow),
                .per_window = constant_cost(most),
                .threshold = {most}};
  }
  const auto outcome = estimate_by_blocks(site.series);
  const auto* estimate = std::get_if<BlockEstimate>(&outcome);
  if (estimate == nullptr) return std::get<std::string>(outcome);
  const Index window = std::max(kUsualWindow, estimate->shortest_window());
  const Cumulant sum = estimate->window(window);
  return Tail{window, estimate->block(), estimate->per_request(), sum, threshold_of(sum, alpha)};
}

void test_site(const Site& site, const Site& reference, double alpha, Finding& finding) {
  auto outcome = calibrate(reference, alpha);
  if (const auto* reason = std::get_if<std::string>(&outcome)) {
    finding.refusal = (&site == &reference ? "it is " : "the reference is ") + *reason;
    return;
  }
  Tail& tail = std::get<Tail>(outcome);
  tail.sums = window_sums(site.series, tail.window);
  tail.flagged = flagged_windows(tail.sums, tail.threshold);
  if (tail.sums.empty()) {
    finding.refusal = fmt::format("it is too short: a window takes {} requests of the site", tail.window);
  } else {
    finding.tail = std::move(tail);
  }
}

void rank_and_combine(Analysis& analysis, int devices = 1) {
  std::ranges::stable_sort(analysis.findings, std::greater(),
                           [](const Finding& finding) { return finding.counts.wasted(); });
  std::vector<Cumulant> windows;
  for (const Finding& finding : analysis.findings) {
    if (finding.tail) windows.insert(windows.end(), devices, finding.tail->per_window);
  }
  if (!windows.empty()) analysis.budget = combined_budget(windows, analysis.alpha);
}

Finding follow_gather(const GatherSite& gather, const Usage& usage) {
  Profile profile;
  const SiteName name{.kernel = "gather", .pc = {}, .operation = gather.name};
  Site& site = profile.site(name, Access::load, gather.plain_layout().front().access_width());
  const Distribution cost = row_cost(gather.plain_layout(), gather.frequencies);
  const Cumulant batch = sum_of_draws(cost, usage.batch);
  Tail tail{usage.batch, 0, sum_of_draws(cost, 1), batch, threshold_of(batch, usage.alpha)};
  for (Index first = 0; first + usage.batch <= std::ssize(gather.draws); first += usage.batch) {
    const Index before = site.counts.sectors;
    for_each_request(gather.plain_layout(), std::span(gather.draws).subspan(first, usage.batch),
                     [&](const Footprint& footprint) { profile.record(site, footprint); });
    tail.sums.push_back(static_cast<double>(site.counts.sectors - before));
  }
  tail.flagged = flagged_windows(tail.sums, tail.threshold);
  Finding finding = count_site(name, site);
  finding.tail = std::move(tail);
  return finding;
}

Sharding shard_table(const GatherSite& table, const Usage& usage, int ranks) {
  const Exchange plain{.ranks = ranks, .lookups = usage.batch, .overflow = usage.alpha};
  Exchange with_copies = plain;
  with_copies.most_replicated = kReplicaBytes / table.arrays.front().row_bytes();
  return {plan_shards(table.frequencies, with_copies), plan_shards(table.frequencies, plain).largest_buffer(),
          annealed_buffer_slots(table.frequencies, plain, kAnnealedMaps)};
}

}  // namespace

Counts Analysis::total(Access access) const {
  Counts sum;
  for (const Finding& finding : findings) {
    if (finding.access == access) sum += finding.counts;
  }
  return sum;
}

Analysis analyse_trace(const Profile& trace, const Profile& reference, double alpha) {
  Analysis analysis{.alpha = alpha};
  bool cut = false;
  for (const auto& [name, site] : trace.sites()) {
    Finding& finding = analysis.findings.emplace_back(count_site(name, site));
    finding.remedy = remedy_for(site);
    cut = cut || std::ssize(site.series) < site.counts.requests;
    if (const auto match = reference.sites().find(name); match != reference.sites().end()) {
      test_site(site, match->second, alpha, finding);
    } else {
      finding.refusal = "the reference has no site with this kernel, address and opcode";
    }
  }
  rank_and_combine(analysis);
  if (cut) {
    analysis.notes.push_back(fmt::format(
        "The counts cover the whole trace, but thresholds and windows only the first {} requests of a "
        "site, and {} in all.",
        Profile::kLongestSeries, Profile::kMostKept));
  }
  if (alpha < kLeastTrustedAlpha) {
    analysis.notes.push_back(
        fmt::format("Thresholds estimated from a trace may not hold for an alpha below {}: rare bursts can "
                    "be missing from it.",
                    kLeastTrustedAlpha));
  }
  return analysis;
}

Analysis analyse_gather(const std::vector<GatherSite>& sites, const Usage& usage, int ranks) {
  Analysis analysis{.alpha = usage.alpha, .usage = usage};
  for (const GatherSite& site : sites) {
    Finding& finding = analysis.findings.emplace_back(follow_gather(site, usage));
    finding.mapping = choose_mapping(site, usage);
    if (finding.counts.wasted() > 0 || finding.mapping->chosen != 0)
      finding.remedy = remedy_for(*finding.mapping);
    if (ranks > 1 && !site.frequencies.empty()) finding.sharding = shard_table(site, usage, ranks);
  }
  rank_and_combine(analysis, ranks);
  if (ranks > 1 &&
      std::ranges::all_of(sites, [](const GatherSite& site) { return site.frequencies.empty(); }))
    analysis.notes.emplace_back("No column gets an embedding, so there is no table to shard.");
  analysis.notes.emplace_back(
      "The counts are those of the plain mapping; training on a GPU takes the chosen one. Times are "
      "estimates for an H100.");
  return analysis;
}

}  // namespace sprintnn::divergence
