#include "core/environment.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {

std::optional<std::size_t> bytes_in_environment(const char* name) {
  const std::string text = environment(name);
  if (text.empty()) return std::nullopt;
  const std::optional<double> bytes = parse_number(text);
  if (!bytes || *bytes < 0 || *bytes > 1e18)
    fail<OptionError>("{} is {}; give a number of bytes, such as 4e9", name, in_quotes(text));
  return static_cast<std::size_t>(*bytes);
}

}  // namespace sprintnn
