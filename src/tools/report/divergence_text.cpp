#include "tools/report/divergence_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace sprintnn::report {
namespace {

using divergence::Analysis;
using divergence::Finding;

constexpr std::size_t kSitesInText = 10;

double per_request(Index sectors, const divergence::Counts& counts) {
  return static_cast<double>(sectors) / static_cast<double>(std::max<Index>(1, counts.requests));
}

bool has_flags(const Finding& finding) { return finding.tail && !finding.tail->flagged.empty(); }

std::string describe_tail(const Finding& finding) {
  const divergence::Tail& tail = *finding.tail;
  if (finding.mapping) {
    return fmt::format("Threshold: {:.0f} sectors in a batch. {} of {} batches exceed it.",
                       std::floor(tail.threshold.level), tail.flagged.size(), tail.sums.size());
  }
  return fmt::format(
      "Threshold: {:.0f} wasted sectors in {} requests{}, against a mean of {:.0f}. {} of {} windows exceed "
      "it.",
      std::floor(tail.threshold.level), tail.window,
      tail.threshold.at_edge ? " (at the end of the trusted range)" : "", tail.per_window.mean,
      tail.flagged.size(), tail.sums.size());
}

std::string describe_sharding(const divergence::Sharding& sharding) {
  return fmt::format(
      "On {} ranks: replicate the {} most frequent of {} rows. The largest exchange buffer then needs {} "
      "slots; {} without replication, and {} if rows go to ranks by an unknown hash (annealed).",
      sharding.plan.buffers.size(), sharding.plan.replicated, sharding.plan.owners.size(),
      sharding.plan.largest_buffer(), sharding.unreplicated_buffer, sharding.annealed_buffer);
}

}  // namespace

TextTable totals_table(const Analysis& analysis) {
  TextTable table{{"global memory", "requests", "sectors", "ideal", "wasted", "sectors a request"}};
  for (const auto access :
       {divergence::Access::load, divergence::Access::store, divergence::Access::atomic}) {
    const divergence::Counts counts = analysis.total(access);
    if (counts.requests == 0 && access != divergence::Access::load) continue;
    const double share =
        static_cast<double>(counts.wasted()) / static_cast<double>(std::max<Index>(1, counts.sectors));
    table.push_back({fmt::format("{}s", divergence::kAccessNames[static_cast<int>(access)]),
                     std::to_string(counts.requests), std::to_string(counts.sectors),
                     std::to_string(counts.ideal), fmt::format("{:.1f}%", 100 * share),
                     fmt::format("{:.2f}", per_request(counts.sectors, counts))});
  }
  return table;
}

std::vector<const Finding*> notable_sites(const Analysis& analysis, std::size_t most) {
  std::vector<const Finding*> sites;
  for (const Finding& finding : analysis.findings) {
    const bool ranks_high = sites.size() < most && (finding.counts.wasted() > 0 || finding.mapping);
    if (ranks_high || (sites.size() < 2 * most && has_flags(finding))) sites.push_back(&finding);
  }
  return sites;
}

std::string site_title(const Finding& finding) {
  const divergence::SiteName& name = finding.name;
  if (finding.mapping) return name.operation;
  std::string title = name.operation;
  if (name.pc) title += fmt::format(" at 0x{:04x}", *name.pc);
  if (finding.source_line) title += fmt::format(" (line {})", *finding.source_line);
  return title + " in " + name.kernel;
}

std::vector<std::string> describe_site(const Finding& finding) {
  const divergence::Counts& counts = finding.counts;
  std::vector<std::string> lines{
      fmt::format("{}. {} wasted sectors in {} requests: {:.2f} sectors a request, where {:.2f} would do.",
                  finding.regular ? "Regular" : "Irregular", counts.wasted(), counts.requests,
                  per_request(counts.sectors, counts), per_request(counts.ideal, counts))};
  lines.push_back(finding.tail ? describe_tail(finding)
                               : fmt::format("No threshold, as {}.", finding.refusal));
  if (!finding.remedy.empty()) lines.push_back(finding.remedy);
  if (finding.sharding) lines.push_back(describe_sharding(*finding.sharding));
  return lines;
}

std::vector<std::string> conclusions(const Analysis& analysis) {
  std::size_t irregular = 0;
  std::size_t wasteful = 0;
  std::size_t tested = 0;
  std::size_t windows = 0;
  std::size_t flagged = 0;
  for (const Finding& finding : analysis.findings) {
    irregular += finding.regular ? 0 : 1;
    wasteful += finding.counts.wasted() > 0 ? 1 : 0;
    if (!finding.tail) continue;
    ++tested;
    windows += finding.tail->sums.size();
    flagged += finding.tail->flagged.size();
  }
  std::vector<std::string> lines{fmt::format("Sites: {}. Wasteful: {}. Irregular: {}. With a threshold: {}.",
                                             analysis.findings.size(), wasteful, irregular, tested)};
  if (tested == 0 && !analysis.findings.empty())
    lines.push_back(
        fmt::format("No site has a threshold; for the first, {}.", analysis.findings.front().refusal));
  if (tested > 0) {
    lines.push_back(
        fmt::format("Flagged: {} of {} {}. At alpha {}, chance explains at most {:.3g} on average.", flagged,
                    windows, analysis.usage ? "batches" : "windows", analysis.alpha,
                    analysis.alpha * static_cast<double>(windows)));
  }
  if (analysis.budget && analysis.budget->parts > 1) {
    lines.push_back(fmt::format(
        "Threshold for {}: {:.0f} under any dependence, {:.0f} if they are independent.",
        analysis.usage ? "a step's sectors, over all sites and ranks" : "one window of each site together",
        std::floor(analysis.budget->any_dependence), std::floor(analysis.budget->independent)));
  }
  lines.insert(lines.end(), analysis.notes.begin(), analysis.notes.end());
  return lines;
}

std::string divergence_as_text(const Analysis& analysis) {
  std::string text = columns_of_numbers(totals_table(analysis));
  const std::vector<const Finding*> sites = notable_sites(analysis, kSitesInText);
  for (const Finding* finding : sites) {
    text += fmt::format("\n{}. {}\n", finding - analysis.findings.data() + 1, site_title(*finding));
    for (const std::string& line : describe_site(*finding)) text += "   " + line + '\n';
    if (finding->mapping) text += columns_of_numbers(candidate_table(*finding->mapping), "   ");
  }
  text += '\n';
  if (sites.size() >= kSitesInText && sites.size() < analysis.findings.size())
    text += "--json lists every site.\n";
  for (const std::string& line : conclusions(analysis)) text += line + '\n';
  return text;
}

}  // namespace sprintnn::report
