// An analysis of memory divergence for people, and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "divergence/analysis.hpp"
#include "tools/report/mapping_text.hpp"

namespace sprintnn::report {

TextTable totals_table(const divergence::Analysis& analysis);

/// The sites worth a paragraph: at most `most` of those that waste, and then of those with flagged windows.
std::vector<const divergence::Finding*> notable_sites(const divergence::Analysis& analysis, std::size_t most);

std::string site_title(const divergence::Finding& finding);

/// Sentences: the counts, the remedy, and the threshold or the refusal.
std::vector<std::string> describe_site(const divergence::Finding& finding);

/// Sentences on all the sites together, and the analysis's notes.
std::vector<std::string> conclusions(const divergence::Analysis& analysis);

std::string divergence_as_text(const divergence::Analysis& analysis);
nlohmann::ordered_json divergence_as_json(const divergence::Analysis& analysis);

}  // namespace sprintnn::report
