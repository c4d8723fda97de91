#include "field/stored_field.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "data/table.hpp"
#include "formats/array/npy.hpp"
#include "formats/picture/picture_file.hpp"

namespace sprintnn {
namespace {

constexpr Index kMostPictureChannels = 4;
constexpr Index kMostFieldChannels = 64;

template <class Value>
void keep_values(StoredField& field, std::vector<Value> values) {
  const auto owner = std::make_shared<const std::vector<Value>>(std::move(values));
  field.owner = owner;
  field.lattice.values = owner->data();
  field.lattice.value_bytes = sizeof(Value);
  double sum = 0;
  for (const Value value : *owner) sum += value;
  field.lattice.shift = static_cast<float>(sum / static_cast<double>(owner->size()));
  field.lattice.scale = static_cast<float>(2 * field.unit / (field.format.white - field.format.black));
}

/// Gives the field its sides, its strides and its channels.
void arrange_axes(StoredField& field, const ArrayHeader& header) {
  const std::vector<Index>& shape = header.shape;
  const bool has_channels = shape.size() == 4 || (shape.size() == 3 && shape.back() <= kMostPictureChannels);
  const std::size_t axes = shape.size() - (has_channels ? 1 : 0);
  const Index channels = has_channels ? shape.back() : 1;
  double cells = 1;
  for (std::size_t axis = 0; axis < axes; ++axis) cells *= static_cast<double>(shape[axis]);
  if (axes < 2 || axes > Lattice::kMostAxes || channels < 1 || channels > kMostFieldChannels || cells < 1) {
    fail<DataError>(
        "{}: its shape is ({}), and a field's is (height, width) or (depth, height, width), with up to {} "
        "channels after those; reshape it",
        field.source, fmt::join(shape, ", "), kMostFieldChannels);
  }
  if (cells > kMostRows)
    fail<DataError>("{}: it has {:.0f} cells, and a field may have {}; fit it in parts", field.source, cells,
                    kMostRows);
  std::vector<Index> strides(shape.size());
  Index stride = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = header.column_major ? i : shape.size() - 1 - i;
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  field.format.sides.assign(shape.rend() - static_cast<Index>(axes), shape.rend());
  field.lattice = lattice_of(field.format.sides);
  std::reverse_copy(strides.begin(), strides.begin() + static_cast<Index>(axes), field.lattice.strides);
  field.lattice.channels = static_cast<int>(channels);
  field.lattice.channel_stride = has_channels ? strides.back() : 0;
  for (Index i = 0; i < channels; ++i)
    field.channel_names.push_back(channels == 1 ? "value" : fmt::format("value[{}]", i));
}

[[noreturn]] void fail_at_value(const StoredField& field, const ArrayHeader& header, Index place,
                                double value) {
  std::vector<Index> indices(header.shape.size());
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::size_t axis = header.column_major ? i : indices.size() - 1 - i;
    indices[axis] = std::exchange(place, place / header.shape[axis]) % header.shape[axis];
  }
  fail<DataError>("{}: the value at [{}] is {}, and a field needs a finite float32 in every cell; replace it",
                  field.source, fmt::join(indices, ", "), value);
}

/// Subtracts the field's origin. For floats that is the first value, so that data far from 0 keeps its
/// digits.
template <class Value>
void read_values(StoredField& field, const ArrayHeader& header,
                 const std::function<std::string_view(std::size_t)>& take) {
  constexpr std::size_t kChunk = 1U << 15U;
  const auto count = static_cast<std::size_t>(field.lattice.cells() * field.lattice.channels);
  ArrayHeader flat = header;
  flat.column_major = false;
  require_memory(count * sizeof(Value));
  std::vector<Value> values;
  values.reserve(count);
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  while (values.size() < count) {
    const std::size_t bytes = std::min(kChunk, count - values.size()) * header.element_bytes;
    for (const double value : decode_elements(take(bytes), flat)) {
      if (std::is_floating_point_v<Value> && values.empty()) field.origin = value;
      if (!(std::abs(value) <= std::numeric_limits<float>::max() / 4))
        fail_at_value(field, header, std::ssize(values), value);
      least = std::min(least, value);
      greatest = std::max(greatest, value);
      values.push_back(static_cast<Value>(value - field.origin));
    }
  }
  const bool holds_bytes = header.holds_bytes() && greatest > 1;
  field.format.black = holds_bytes ? 0 : least;
  field.format.white = holds_bytes ? kWhiteOf8Bits : greatest;
  if (!(field.format.white - field.format.black > std::numeric_limits<float>::min()))
    fail<DataError>("{}: every value is {}, so there is nothing to fit; check the array", field.source,
                    least);
  keep_values(field, std::move(values));
}

/// `take(bytes)` gives the array's next bytes.
StoredField field_of_array(std::string source, const ArrayHeader& header,
                           const std::function<std::string_view(std::size_t)>& take) {
  StoredField field;
  field.source = std::move(source);
  arrange_axes(field, header);
  if (header.kind == ElementKind::floating || header.element_bytes > 2) {
    read_values<float>(field, header, take);
    return field;
  }
  if (header.kind == ElementKind::signed_integer) field.origin = -std::ldexp(1, 8 * header.element_bytes - 1);
  (header.element_bytes == 1 ? read_values<std::uint8_t> : read_values<std::uint16_t>)(field, header, take);
  return field;
}

StoredField field_of_picture(std::string source, RgbPicture picture) {
  StoredField field;
  field.source = std::move(source);
  field.unit = 1.0 / picture.white;
  const Index channels = picture.grey ? 1 : 3;
  arrange_axes(field, {.shape = {picture.height, picture.width, channels}});
  field.channel_names = {"red", "green", "blue"};
  if (picture.grey) {
    field.channel_names = {"grey"};
    for (std::size_t i = 0; 3 * i < picture.pixels.size(); ++i) picture.pixels[i] = picture.pixels[3 * i];
    picture.pixels.resize(picture.pixels.size() / 3);
  }
  keep_values(field, std::move(picture.pixels));
  return field;
}

}  // namespace

Lattice lattice_of(std::span<const Index> sides) {
  Lattice lattice;
  for (const Index side : sides) lattice.sides[lattice.axes++] = static_cast<unsigned>(side);
  return lattice;
}

StoredField field_of_memory(const ArrayHeader& header, const void* values) {
  const auto* next = static_cast<const char*>(values);
  return field_of_array("the array", header, [&](std::size_t bytes) {
    return std::string_view(std::exchange(next, next + bytes), bytes);
  });
}

StoredField read_field(const std::filesystem::path& path) {
  InputStream stream(path);
  if (is_picture(stream)) return field_of_picture(stream.name(), read_picture(stream));
  const std::optional<ArrayHeader> header = read_npy_header(stream);
  if (!header) {
    fail<DataError>(
        "{}: it is not a PNG, JPEG or .npy file; convert it, or for a table of points use 'train --network "
        "hashgrid,dense:64,relu'",
        stream.name());
  }
  const std::size_t count = checked_count(stream, *header);
  StoredField field = field_of_array(stream.name(), *header,
                                     [&](std::size_t bytes) { return stream.take(bytes, "its values"); });
  require_array_end(stream, count);
  return field;
}

}  // namespace sprintnn
