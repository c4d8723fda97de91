#pragma once

#include <fmt/format.h>

#include <utility>

#include "core/option_names.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn {

template <class Exception, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(for_caller(fmt::format(message, std::forward<Args>(args)...)));
}

}  // namespace sprintnn
