// Self-contained pages: no script, and nothing to fetch.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sprintnn::report {

std::string escape(std::string_view text);

/// The first row holds the headings. Cells are escaped.
std::string html_table(const std::vector<std::vector<std::string>>& rows);

std::string html_page(std::string_view title, std::string_view body);

}  // namespace sprintnn::report
