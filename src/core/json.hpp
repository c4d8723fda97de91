#pragma once

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>
#include <tuple>

namespace sprintnn {

/// Throws `std::out_of_range` beyond 16 levels, since copying or printing a deep value overflows the stack.
inline nlohmann::json parse_json(std::string_view text) {
  const auto check_depth = [](int depth, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*value*/) {
    constexpr int kDeepest = 16;
    if (depth > kDeepest) throw std::out_of_range("it nests too deeply");
    return false;
  };
  // The first pass keeps nothing, since building a list of objects under a callback takes quadratic time.
  std::ignore = nlohmann::json::parse(text, check_depth);
  return nlohmann::json::parse(text);
}

}  // namespace sprintnn
