// A plan for people: as text, as JSON and as a Graphviz graph.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "formats/html/text_table.hpp"
#include "plan/plan.hpp"

namespace sprintnn::report {

TextTable group_table(const Plan& plan);
TextTable tensor_table(const Plan& plan);

/// The schedule, what was fused, and the back end's `notes`.
std::vector<std::string> summarize(const Plan& plan, const std::vector<std::string>& notes);

std::string plan_as_text(const Plan& plan, const std::vector<std::string>& notes);
nlohmann::ordered_json plan_as_json(const Plan& plan, const std::vector<std::string>& notes);
std::string plan_as_dot(const Plan& plan);

}  // namespace sprintnn::report
