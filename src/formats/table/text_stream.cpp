#include "formats/table/text_stream.hpp"

#include <iconv.h>

#include <cstdint>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kLongestCharacter = 4;

}  // namespace

TextStream::TextStream(InputStream& stream) : stream_(stream) {
  using std::string_view_literals::operator""sv;
  const std::string_view start = stream.peek(64).substr(0, 64);
  const auto has_zeros_from = [&](std::size_t first) {
    return start.size() >= 4 && start[first] == 0 && start[first + 2] == 0 && start[1 - first] != 0 &&
           start[3 - first] != 0;
  };
  if (start.starts_with("PK\3\4") || start.starts_with("\xd0\xcf\x11\xe0") || start.starts_with("PAR1")) {
    fail<DataError>("{}: it is a workbook, an archive or Parquet, and not text; save the table as CSV",
                    name());
  } else if (start.starts_with("\xff\xfe"sv) || has_zeros_from(1)) {
    convert_from("UTF-16LE");
  } else if (start.starts_with("\xfe\xff"sv) || has_zeros_from(0)) {
    convert_from("UTF-16BE");
  }
  if (peek(512).find('\0') != std::string_view::npos)
    fail<DataError>("{}: it holds zero bytes, and is not text, IDX or .npy; save a table as CSV", name());
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; peek(kMark.size()) == kMark) skip(kMark.size());
}

std::string_view TextStream::peek(std::size_t count) {
  if (text_.size() - position_ < count) {
    text_.erase(0, position_);
    position_ = 0;
    while (text_.size() < count && refill()) {
    }
  }
  return std::string_view(text_).substr(position_, count);
}

void TextStream::take(std::size_t count, std::string& text) {
  text.swap(text_);
  text_.assign(text, position_ + count);
  text.resize(position_ + count);
  text.erase(0, std::exchange(position_, 0));
}

void TextStream::convert_from(const char* encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    fail<DataError>("{}: this system cannot read {}; save the file as UTF-8", name(), encoding);
  converter_.reset(converter, ::iconv_close);
  encoding_ = encoding;
}

bool TextStream::refill() {
  const std::string_view bytes = stream_.peek(2 * kLongestCharacter);
  if (bytes.empty()) return false;
  std::size_t used = bytes.size();
  if (!converter_ && !is_ascii(bytes)) {
    used = utf8_length(bytes);
    only_ascii_ = only_ascii_ && is_ascii(bytes.substr(0, used));
    // A character that the end of the block has cut is whole at the start of the next.
    if (used == 0 && only_ascii_) convert_from("Windows-1252");
  }
  if (converter_) {
    used = convert(bytes);
  } else {
    text_ += bytes.substr(0, used);
  }
  if (used == 0) {
    const std::string_view before = std::string_view(text_).substr(text_.find_last_of('\n') + 1);
    fail<DataError>("{}: it starts as {}, but what follows {} is not; save it again as UTF-8", name(),
                    encoding_, in_quotes(before));
  }
  stream_.skip(used);
  return true;
}

std::size_t TextStream::convert(std::string_view bytes) {
  const std::size_t kept = text_.size();
  std::size_t room = kLongestCharacter * bytes.size();
  text_.resize(kept + room);
  char* from = const_cast<char*>(bytes.data());
  char* to = &text_[kept];
  std::size_t left = bytes.size();
  ::iconv(converter_.get(), &from, &left, &to, &room);
  text_.resize(text_.size() - room);
  return bytes.size() - left;
}

}  // namespace sprintnn
