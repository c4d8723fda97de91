#pragma once

#include <unordered_map>

#include "data/columns.hpp"

namespace sprintnn {

/// Finds a name as it is spelt, or else by its key.
class NameIndex {
 public:
  explicit NameIndex(const Header& header) {
    for (int column = 0; column < std::ssize(header.names); ++column) {
      exact_.emplace(header.names[column], column);
      if (const auto [place, is_new] = alike_.emplace(name_key(header.names[column]), column); !is_new)
        place->second = std::nullopt;
    }
  }

  [[nodiscard]] std::optional<int> find(const std::string& name) const {
    if (const auto same = exact_.find(name); same != exact_.end()) return same->second;
    const auto alike = alike_.find(name_key(name));
    return alike == alike_.end() ? std::nullopt : alike->second;
  }

 private:
  std::unordered_map<std::string_view, int> exact_;
  std::unordered_map<std::string, std::optional<int>> alike_;
};

}  // namespace sprintnn
