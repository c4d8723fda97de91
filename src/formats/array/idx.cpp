#include "formats/array/idx.hpp"

#include "core/fail.hpp"

namespace sprintnn {

std::optional<ArrayHeader> read_idx_header(InputStream& stream) {
  if (!stream.peek(2).starts_with(std::string_view("\0\0", 2))) return std::nullopt;
  const std::string_view magic = stream.take(4, "its IDX header");
  const auto type = static_cast<unsigned char>(magic[2]);
  const auto axes = static_cast<unsigned char>(magic[3]);

  ArrayHeader header{.format = "IDX", .shape = {}, .big_endian = true};
  const auto set_type = [&](ElementKind kind, int bytes) {
    header.kind = kind;
    header.element_bytes = bytes;
  };
  // clang-format off
  switch (type) {
    case 0x08: set_type(ElementKind::unsigned_integer, 1); break;
    case 0x09: set_type(ElementKind::signed_integer, 1); break;
    case 0x0b: set_type(ElementKind::signed_integer, 2); break;
    case 0x0c: set_type(ElementKind::signed_integer, 4); break;
    case 0x0d: set_type(ElementKind::floating, 4); break;
    case 0x0e: set_type(ElementKind::floating, 8); break;
    default: fail<DataError>("{}: byte 3 is {:#04x}, which is no IDX type; give CSV, IDX or .npy", stream.name(), type);
  }
  // clang-format on
  for (int axis = 0; axis < axes; ++axis) {
    Index extent = 0;
    for (const char byte : stream.take(4, "its IDX header"))
      extent = extent * 256 + static_cast<unsigned char>(byte);
    header.shape.push_back(extent);
  }
  return header;
}

}  // namespace sprintnn
