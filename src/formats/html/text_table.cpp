#include "formats/html/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sprintnn::report {

std::string columns_of_text(const TextTable& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : table) {
    for (std::size_t i = 0; i < widths.size(); ++i) text += fmt::format("{:{}}", row[i], widths[i] + 2);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string columns_of_numbers(const TextTable& table, std::string_view indent) {
  std::size_t name_width = 0;
  for (const auto& row : table) name_width = std::max(name_width, row.front().size());
  std::string text;
  for (const auto& row : table) {
    text += fmt::format("{}{:<{}}", indent, row.front(), name_width);
    for (std::size_t i = 1; i < row.size(); ++i)
      text += fmt::format("  {:>{}}", row[i], std::max<std::size_t>(11, table.front()[i].size()));
    text += '\n';
  }
  return text;
}

}  // namespace sprintnn::report
