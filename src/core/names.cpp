#include "core/names.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {

std::size_t place_of_name(std::span<const std::string_view> names, std::string_view name) {
  std::string spelling(name);
  std::ranges::replace(spelling, '_', '-');
  const auto found = std::ranges::find(names, spelling);
  if (found == names.end()) fail<OptionError>("{} is not one of {}", in_quotes(name), fmt::join(names, ", "));
  return found - names.begin();
}

std::string formula_name(std::string_view name) {
  std::string result;
  bool starts_word = true;
  for (const char letter : name) {
    if (letter != '-') result += starts_word ? static_cast<char>(letter - 'a' + 'A') : letter;
    starts_word = letter == '-';
  }
  return result;
}

}  // namespace sprintnn
