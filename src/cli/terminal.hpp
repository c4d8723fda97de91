// Every command prints through these. Labels and file names come from outside, and must not steer a terminal.
#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string_view>
#include <utility>

namespace sprintnn::cli {

/// On a terminal, control characters and direction marks are spelt out, as in \u001b. A file or a pipe gets
/// the text as it is. `text` must hold whole characters.
void write_text(std::FILE* stream, std::string_view text);

/// Whether standard error is a terminal on which `kClearLine` takes back a line.
bool can_redraw_progress();
constexpr const char* kClearLine = "\r\033[K";

template <class... Args>
void print_out(fmt::format_string<Args...> format, Args&&... args) {
  write_text(stdout, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void print_err(fmt::format_string<Args...> format, Args&&... args) {
  write_text(stderr, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace sprintnn::cli
