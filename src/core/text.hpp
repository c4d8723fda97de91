// Numbers to and from text, whatever locale the host program has set.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace sprintnn {

std::string_view trim(std::string_view text);

/// The whole of `text` as a finite number.
std::optional<double> parse_number(std::string_view text);

bool is_utf8(const std::string& text);

/// Such as "1.5 GiB".
std::string format_bytes(std::size_t bytes);

/// `text` in quotes for a message: shortened, and without control characters.
std::string in_quotes(std::string_view text);

}  // namespace sprintnn
