// The choice of a site's mapping, for `plan` and `divergence`.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "divergence/mapping.hpp"
#include "formats/html/text_table.hpp"

namespace sprintnn::report {

TextTable candidate_table(const divergence::MappingChoice& choice);

/// Adds `mapping` and `candidates`.
void add_choice(const divergence::MappingChoice& choice, nlohmann::ordered_json& site);

/// Both choose a mapping for each site.
std::string mappings_as_text(std::span<const divergence::GatherSite> sites, const divergence::Usage& usage);
nlohmann::ordered_json mappings_as_json(std::span<const divergence::GatherSite> sites,
                                        const divergence::Usage& usage);

}  // namespace sprintnn::report
