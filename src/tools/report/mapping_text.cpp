#include "tools/report/mapping_text.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "divergence/remedy.hpp"

namespace sprintnn::report {
namespace {

const char* mapping_name(const divergence::Candidate& candidate) {
  return divergence::kMappingNames[static_cast<int>(candidate.mapping)];
}

}  // namespace

TextTable candidate_table(const divergence::MappingChoice& choice) {
  TextTable table{{"mapping", "sectors a batch", "threshold", "gather, us", "move, ms", "net saving, ms"}};
  for (const divergence::Candidate& candidate : choice.candidates) {
    table.push_back({mapping_name(candidate), fmt::format("{:.1f}", candidate.sectors),
                     fmt::format("{:.0f}", std::floor(candidate.threshold)),
                     fmt::format("{:.2f}", candidate.gather), fmt::format("{:.2f}", candidate.move / 1000),
                     fmt::format("{:.2f}", candidate.net_saving / 1000)});
  }
  return table;
}

void add_choice(const divergence::MappingChoice& choice, nlohmann::ordered_json& site) {
  site["mapping"] = mapping_name(choice.best());
  for (const divergence::Candidate& candidate : choice.candidates) {
    site["candidates"].push_back({{"mapping", mapping_name(candidate)},
                                  {"sectors", candidate.sectors},
                                  {"threshold", candidate.threshold},
                                  {"gather_us", candidate.gather},
                                  {"move_us", candidate.move},
                                  {"net_saving_us", candidate.net_saving}});
  }
}

std::string mappings_as_text(std::span<const divergence::GatherSite> sites, const divergence::Usage& usage) {
  std::string text =
      fmt::format("Mappings on a GPU, for {} rows and {} steps; times are estimates for an H100.\n",
                  sites.front().arrays.front().rows, usage.steps);
  for (const divergence::GatherSite& site : sites) {
    const divergence::MappingChoice choice = choose_mapping(site, usage);
    text += fmt::format("\nThe {}. {}\n{}", site.name, remedy_for(choice),
                        columns_of_numbers(candidate_table(choice), "  "));
  }
  return text;
}

nlohmann::ordered_json mappings_as_json(std::span<const divergence::GatherSite> sites,
                                        const divergence::Usage& usage) {
  nlohmann::ordered_json object{{"rows", sites.front().arrays.front().rows}, {"steps", usage.steps}};
  for (const divergence::GatherSite& site : sites) {
    nlohmann::ordered_json entry{{"site", site.name}};
    add_choice(choose_mapping(site, usage), entry);
    object["sites"].push_back(std::move(entry));
  }
  return object;
}

}  // namespace sprintnn::report
