#pragma once

#include <fmt/format.h>

#include <utility>

#include "sprintnn/error.hpp"

namespace sprintnn {

template <class Exception, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace sprintnn
