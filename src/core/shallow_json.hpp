#pragma once

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>

namespace sprintnn {

/// Throws `std::out_of_range` beyond 16 levels, since copying or printing a deep value overflows the stack.
inline nlohmann::json parse_shallow_json(std::string_view text) {
  constexpr int kDeepest = 16;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == ']' || c == '}')) --depth;
    if (!quoted && (c == '[' || c == '{') && ++depth > kDeepest)
      throw std::out_of_range("it nests too deeply");
  }
  return nlohmann::json::parse(text);
}

}  // namespace sprintnn
