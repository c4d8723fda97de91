// Messages are written with the command's flags, and a caller in C++ or Python must read its own names.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace sprintnn {

struct Renaming {
  std::string_view phrase;
  std::string_view replacement;
};

/// Replaces whole words only, and none in quotes, which are a user's. A longer phrase must come before the
/// flag that it starts with.
std::string renamed(std::string_view message, std::span<const Renaming> renamings);

/// With the fields of the option structs in place of the flags, as in `.learning_rate`.
std::string for_caller(std::string message);

/// From now on `for_caller` changes nothing. The command calls this, and so does Python, which has names of
/// its own.
void keep_flags_in_messages();

}  // namespace sprintnn
