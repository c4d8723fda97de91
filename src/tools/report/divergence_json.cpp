#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tools/report/divergence_text.hpp"

namespace sprintnn::report {
namespace {

nlohmann::ordered_json counts_as_json(const divergence::Counts& counts) {
  return {{"requests", counts.requests}, {"sectors", counts.sectors}, {"ideal", counts.ideal}};
}

nlohmann::ordered_json tail_as_json(const divergence::Tail& tail) {
  nlohmann::ordered_json object{{"window", tail.window},
                                {"mean", tail.per_window.mean},
                                {"threshold", tail.threshold.level},
                                {"windows", tail.sums.size()},
                                {"flagged", tail.flagged}};
  if (tail.block > 0) {
    object["estimate"] = {{"block", tail.block},
                          {"trusted_theta", tail.per_term.reach},
                          {"trusted_level", trusted_level(tail.per_term)},
                          {"at_edge", tail.threshold.at_edge}};
  }
  return object;
}

nlohmann::ordered_json site_as_json(const divergence::Finding& finding) {
  nlohmann::ordered_json site{{"kernel", finding.name.kernel},
                              {"operation", finding.name.operation},
                              {"access", divergence::kAccessNames[static_cast<int>(finding.access)]}};
  if (finding.name.pc) site["pc"] = fmt::format("0x{:04x}", *finding.name.pc);
  if (finding.source_line) site["line"] = *finding.source_line;
  site.update(counts_as_json(finding.counts));
  site["wasted"] = finding.counts.wasted();
  site["regular"] = finding.regular;
  if (!finding.remedy.empty()) site["remedy"] = finding.remedy;
  if (finding.tail) {
    site["tail"] = tail_as_json(*finding.tail);
  } else {
    site["refusal"] = finding.refusal;
  }
  if (finding.mapping) add_choice(*finding.mapping, site);
  if (const auto& sharding = finding.sharding) {
    site["shards"] = {{"replicated", sharding->plan.replicated},
                      {"shares", sharding->plan.shares},
                      {"buffers", sharding->plan.buffers},
                      {"unreplicated_buffer", sharding->unreplicated_buffer},
                      {"annealed_buffer", sharding->annealed_buffer}};
  }
  return site;
}

}  // namespace

nlohmann::ordered_json divergence_as_json(const divergence::Analysis& analysis) {
  nlohmann::ordered_json object{{"loads", counts_as_json(analysis.total(divergence::Access::load))},
                                {"stores", counts_as_json(analysis.total(divergence::Access::store))},
                                {"atomics", counts_as_json(analysis.total(divergence::Access::atomic))},
                                {"alpha", analysis.alpha},
                                {"sites", nlohmann::ordered_json::array()}};
  for (const divergence::Finding& finding : analysis.findings)
    object["sites"].push_back(site_as_json(finding));
  if (const auto& budget = analysis.budget)
    object["combined"] = {{"any_dependence", budget->any_dependence}, {"independent", budget->independent}};
  if (analysis.usage) object["batch"] = analysis.usage->batch;
  object["notes"] = analysis.notes;
  return object;
}

}  // namespace sprintnn::report
