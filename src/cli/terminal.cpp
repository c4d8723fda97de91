#include "cli/terminal.hpp"

#include <unistd.h>
#include <utf8proc.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "core/environment.hpp"
#include "core/fail.hpp"

namespace sprintnn::cli {
namespace {

bool steers_terminal(utf8proc_int32_t code) {
  // Unicode's Bidi_Control characters, which reorder the text around them.
  const bool direction_mark = code == 0x061c || code == 0x200e || code == 0x200f ||
                              (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return direction_mark || (utf8proc_category(code) == UTF8PROC_CATEGORY_CC && code != '\n' && code != '\t');
}

std::string with_controls_spelt_out(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes, std::ssize(text), &code);
    if (length < 0) {
      shown += fmt::format("\\x{:02x}", bytes[0]);
    } else if (steers_terminal(code)) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(length < 0 ? 1 : length);
  }
  return shown;
}

void write_raw(std::FILE* stream, std::string_view text) {
  // Nothing can be said about a failure of standard error, and it should not end the work.
  if (std::fwrite(text.data(), 1, text.size(), stream) < text.size() && stream != stderr)
    fail<FileError>("cannot write the results: {}", std::strerror(errno));
}

}  // namespace

bool can_redraw_progress() { return ::isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb"; }

void write_text(std::FILE* stream, std::string_view text) {
  if (::isatty(::fileno(stream)) != 0) return write_raw(stream, with_controls_spelt_out(text));
  write_raw(stream, text);
}

}  // namespace sprintnn::cli
