#include "formats/array/npy.hpp"

#include <fmt/ranges.h>

#include <charconv>
#include <cstring>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kLongestHeader = 1U << 16U;

[[noreturn]] void fail_header(const InputStream& stream, std::string_view problem) {
  fail<DataError>("{}: its .npy header {}; save it again with numpy.save", stream.name(), problem);
}

/// The text after a key of the header's dictionary.
std::string_view value_of(const InputStream& stream, std::string_view dictionary, std::string_view key) {
  const std::size_t colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos) fail_header(stream, fmt::format("has no {}", key));
  return trim(dictionary.substr(colon + 1));
}

void parse_type(const InputStream& stream, std::string_view text, ArrayHeader& header) {
  // Such as '<f4': a quote, the byte order, the kind, the size and a quote.
  const bool plain = text.size() >= 5 && text[4] == text[0] &&
                     std::string_view("1248").find(text[3]) != std::string_view::npos;
  const char kind = plain ? text[2] : '?';
  if (std::string_view("buif").find(kind) == std::string_view::npos || (kind == 'f' && text[3] == '1')) {
    fail<DataError>(
        "{}: its elements are of type {}, not plain numbers; save array.astype('float32'), or text labels as "
        "CSV",
        stream.name(), in_quotes(text.substr(0, text.find(','))));
  }
  header.big_endian = text[1] == '>';
  header.element_bytes = text[3] - '0';
  if (kind != 'f') header.kind = kind == 'i' ? ElementKind::signed_integer : ElementKind::unsigned_integer;
}

std::vector<Index> parse_shape(const InputStream& stream, std::string_view text) {
  std::vector<Index> shape;
  if (!text.starts_with('(')) fail_header(stream, "has a malformed shape");
  // Python 2 wrote an L after long integers.
  for (text.remove_prefix(1); !text.starts_with(')');
       text.remove_prefix(std::min(text.find_first_not_of("L, "), text.size()))) {
    Index extent = -1;
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), extent).ptr - text.data());
    if (extent < 0) fail_header(stream, "has a malformed shape");
    shape.push_back(extent);
  }
  return shape;
}

}  // namespace

std::optional<ArrayHeader> read_npy_header(InputStream& stream) {
  if (!stream.peek(kMagic.size()).starts_with(kMagic)) return std::nullopt;
  const int version =
      static_cast<unsigned char>(stream.take(kMagic.size() + 2, "its .npy header")[kMagic.size()]);
  if (version < 1 || version > 3) fail_header(stream, fmt::format("is of the unknown version {}", version));
  const std::string_view digits = stream.take(version == 1 ? 2 : 4, "its .npy header");
  std::size_t length = 0;
  std::memcpy(&length, digits.data(), digits.size());
  if (length > kLongestHeader) fail_header(stream, "is too long");

  const std::string_view dictionary = stream.take(length, "its .npy header");
  ArrayHeader header{.format = "npy", .shape = parse_shape(stream, value_of(stream, dictionary, "shape"))};
  parse_type(stream, value_of(stream, dictionary, "descr"), header);
  header.column_major = value_of(stream, dictionary, "fortran_order").starts_with("True");
  return header;
}

std::string npy_header(std::string_view type, std::span<const Index> shape) {
  constexpr std::size_t kAlignment = 64;
  const std::size_t prefix = kMagic.size() + 4;
  std::string dictionary = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},), }}", type,
                                       fmt::join(shape, ", "));
  dictionary.resize(round_up(prefix + dictionary.size() + 1, kAlignment) - prefix - 1, ' ');
  dictionary += '\n';
  return fmt::format("{}\x01{}{}{}{}", kMagic, '\0', static_cast<char>(dictionary.size() % 256),
                     static_cast<char>(dictionary.size() / 256), dictionary);
}

}  // namespace sprintnn
