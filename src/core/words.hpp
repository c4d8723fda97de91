#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/text.hpp"

namespace sprintnn {

/// Replaces `words` with the runs of `text` between spaces and tabs.
inline void split_words(std::string_view text, std::vector<std::string_view>& words) {
  words.clear();
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    for (end = start; end < text.size() && text[end] != ' ' && text[end] != '\t';) ++end;
    if (end > start) words.push_back(text.substr(start, end - start));
  }
}

/// ASCII letters only, whatever the locale.
inline std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = to_lower(c);
  return lower;
}

}  // namespace sprintnn
