// Self-contained pages: no script, and nothing to fetch.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/html/text_table.hpp"

namespace sprintnn::report {

std::string escape(std::string_view text);

/// These two escape their text. `ending` follows each paragraph's.
std::string html_table(const TextTable& rows);
std::string html_paragraphs(const std::vector<std::string>& paragraphs, std::string_view ending = "");

/// A figure that holds the file itself. It escapes its caption, and goes inside `<div class="pictures">`.
std::string html_picture(std::string_view png, std::string_view caption);

std::string html_page(std::string_view title, std::string_view body);

}  // namespace sprintnn::report
