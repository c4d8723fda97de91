#include "formats/table/text_stream.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kLongestCharacter = 4;

using std::string_view_literals::operator""sv;

/// Names a file that is no text, and says what to do with it.
void refuse_other_formats(std::string_view start, const std::string& name) {
  struct Signature {
    std::string_view start;
    const char* format;
    const char* remedy;
  };
  constexpr const char* kSave = "save the table as CSV";
  constexpr const char* kPython =
      "save the table as CSV, or read it in Python, with sprintnn's parquet extra";
  constexpr const char* kUnpack = "unpack it, or pack it with gzip";
  static constexpr std::array<Signature, 11> kSignatures{
      {{"PAR1\x15", "Parquet", kPython},
       {"ARROW1\0"sv, "Feather (Arrow)", kPython},
       {"FEA1\0"sv, "Feather", kPython},
       {"PK\3\4", "an Excel workbook (xlsx) or another zip archive", "save or unpack the table as CSV"},
       {"\xd0\xcf\x11\xe0", "an Excel workbook (xls)", kSave},
       {"\x89HDF", "HDF5", "save the table as CSV or .npy"},
       {"SQLite format 3\0"sv, "an SQLite database", kSave},
       {"\x28\xb5\x2f\xfd", "packed with Zstandard", kUnpack},
       {"\xfd\x37zXZ", "packed with xz", kUnpack},
       {"BZh91AY&SY", "packed with bzip2", kUnpack},
       {"\xff\xfe\0\0"sv, "UTF-32 text", "add --encoding UTF-32"}}};
  for (const auto& [signature, format, remedy] : kSignatures) {
    if (start.starts_with(signature)) fail<DataError>("{}: it is {}; {}", name, format, remedy);
  }
}

}  // namespace

TextStream::TextStream(InputStream& stream, const std::string& encoding, std::string legacy)
    : stream_(stream), legacy_(std::move(legacy)) {
  const std::string_view start = stream.peek(64).substr(0, 64);
  const auto has_zeros_from = [&](std::size_t first) {
    return start.size() >= 4 && start[first] == 0 && start[first + 2] == 0 && start[1 - first] != 0 &&
           start[3 - first] != 0;
  };
  if (encoding.empty() || !start.starts_with("\xff\xfe"sv)) refuse_other_formats(start, name());
  if (!encoding.empty()) {
    convert_from(encoding);
  } else if (start.starts_with("\xff\xfe"sv) || has_zeros_from(1)) {
    convert_from("UTF-16LE");
  } else if (start.starts_with("\xfe\xff"sv) || has_zeros_from(0)) {
    convert_from("UTF-16BE");
  }
  if (peek(512).find('\0') != std::string_view::npos)
    fail<DataError>("{}: it is a binary file, and neither IDX nor .npy; save a table as CSV", name());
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

void TextStream::put_back(Spool text) {
  text.write(std::string_view(text_).substr(position_));
  text_.clear();
  position_ = 0;
  put_back_.push_back(std::move(text));
}

void TextStream::convert_from(const std::string& encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail<OptionError>("{}: this system knows no encoding {}; give --encoding a name that 'iconv -l' lists",
                      name(), in_quotes(encoding));
  }
  converter_.reset(converter, ::iconv_close);
  encoding_ = encoding;
}

bool TextStream::refill() {
  const std::size_t kept = text_.size();
  if (!put_back_.empty()) {
    constexpr std::size_t kBytesAtOnce = 1U << 18U;
    text_.resize(kept + kBytesAtOnce);
    text_.resize(kept + put_back_.back().read(std::as_writable_bytes(std::span(text_).subspan(kept))));
    if (text_.size() == kept) put_back_.pop_back();
    return true;
  }
  const std::string_view bytes = stream_.peek(2 * kLongestCharacter);
  if (bytes.empty()) return false;
  std::size_t used = bytes.size();
  if (!converter_ && !is_ascii(bytes)) {
    used = utf8_length(bytes);
    only_ascii_ = only_ascii_ && is_ascii(bytes.substr(0, used));
    // A character that the end of the block has cut is whole at the start of the next.
    if (used == 0 && only_ascii_) {
      convert_from(legacy_.empty() ? "Windows-1252" : legacy_);
      note_ =
          fmt::format("Line {} is not UTF-8, so the file was read as {}; --encoding names another encoding",
                      line_, printable(encoding_));
    }
  }
  if (converter_) {
    used = convert(bytes);
  } else {
    text_ += bytes.substr(0, used);
  }
  if (used == 0) {
    const std::string_view before = std::string_view(text_).substr(text_.find_last_of('\n') + 1);
    fail<DataError>(
        "{}, line {}: the file was read as {}, but what follows {} is not; save it all in one encoding, and "
        "name that with --encoding",
        name(), line_, printable(encoding_), in_quotes(before));
  }
  for (std::size_t at = kept; (at = text_.find('\n', at) + 1) != 0;) ++line_;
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
