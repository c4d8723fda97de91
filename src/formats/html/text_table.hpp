#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sprintnn::report {

/// The first row holds the headings.
using TextTable = std::vector<std::vector<std::string>>;

/// Each column as wide as its widest cell.
std::string columns_of_text(const TextTable& table);

/// Names to the left, and numbers to the right.
std::string columns_of_numbers(const TextTable& table, std::string_view indent = "");

}  // namespace sprintnn::report
