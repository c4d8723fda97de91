#include "net/names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {

template <class Enum>
std::string_view name_of(Enum value) {
  return kNames<Enum>.at(static_cast<std::size_t>(value));
}

template <class Enum>
Enum from_name(std::string_view name) {
  std::string spelling(name);
  std::ranges::replace(spelling, '_', '-');
  const auto found = std::ranges::find(kNames<Enum>, spelling);
  if (found == kNames<Enum>.end()) {
    fail<OptionError>("{} is not one of {}", in_quotes(name), fmt::join(kNames<Enum>, ", "));
  }
  return static_cast<Enum>(found - kNames<Enum>.begin());
}

#define SPRINTNN_NAMED(Enum)               \
  template std::string_view name_of(Enum); \
  template Enum from_name(std::string_view);
SPRINTNN_NAMED(Activation)
SPRINTNN_NAMED(Loss)
SPRINTNN_NAMED(Optimizer)
SPRINTNN_NAMED(RateSchedule)
SPRINTNN_NAMED(Task)
SPRINTNN_NAMED(Precision)
SPRINTNN_NAMED(Schedule)
#undef SPRINTNN_NAMED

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
