#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace sprintnn {

/// An environment variable's value; empty if it is not set.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Empty if the variable is not set. Throws `OptionError` if it is not a number of bytes.
std::optional<std::size_t> bytes_in_environment(const char* name);

}  // namespace sprintnn
