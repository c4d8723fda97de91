#include "formats/array/binary_array.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <ranges>

#include "core/fail.hpp"
#include "data/table.hpp"

namespace sprintnn {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr Index kMostRowValues = Index{1} << 24U;

template <class Stored, class Value>
void convert(std::string_view bytes, bool big_endian, Value* to) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Stored)) {
    std::array<char, sizeof(Stored)> raw{};
    std::memcpy(raw.data(), &bytes[at], raw.size());
    if (big_endian) std::ranges::reverse(raw);
    *to++ = static_cast<Value>(static_cast<double>(std::bit_cast<Stored>(raw)));
  }
}

template <class Value>
auto converter_for(const ArrayHeader& header) {
  using Converter = void (*)(std::string_view, bool, Value*);
  // By kind, and then by size: 1, 2, 4 and 8 bytes.
  static constexpr std::array<std::array<Converter, 4>, 3> kConverters{
      {{convert<std::uint8_t>, convert<std::uint16_t>, convert<std::uint32_t>, convert<std::uint64_t>},
       {convert<std::int8_t>, convert<std::int16_t>, convert<std::int32_t>, convert<std::int64_t>},
       {nullptr, convert<_Float16>, convert<float>, convert<double>}}};
  return kConverters.at(static_cast<std::size_t>(header.kind))
      .at(std::countr_zero(static_cast<unsigned>(header.element_bytes)));
}

template <class Value>
std::vector<Value> to_row_major(const std::vector<Value>& values, const std::vector<Index>& shape) {
  std::vector<Value> reordered(values.size());
  for (Index target = 0; target < std::ssize(values); ++target) {
    Index source = 0;
    Index rest = target;
    for (const Index extent : std::views::reverse(shape)) {
      source = source * extent + rest % extent;
      rest /= extent;
    }
    reordered[target] = values[source];
  }
  return reordered;
}

}  // namespace

std::size_t checked_count(const InputStream& stream, const ArrayHeader& header) {
  double count = 1;
  for (const Index extent : header.shape) count *= static_cast<double>(extent);
  if (!(count * header.element_bytes < static_cast<double>(stream.size_limit()))) {
    fail<DataError>("{}: its header promises {} values, but the file is too short; fetch or save it again",
                    stream.name(), fmt::join(header.shape, " x "));
  }
  return static_cast<std::size_t>(count);
}

int checked_row_size(const InputStream& stream, const ArrayHeader& header) {
  if (header.shape.empty())
    fail<DataError>("{}: it holds one number; save an array with a row for each sample", stream.name());
  double size = 1;
  for (std::size_t axis = 1; axis < header.shape.size(); ++axis)
    size *= static_cast<double>(header.shape[axis]);
  if (size < 1 || size > kMostRowValues) {
    fail<DataError>("{}: its shape is {}, but a row must have from 1 to {} values; reshape it", stream.name(),
                    fmt::join(header.shape, " x "), kMostRowValues);
  }
  checked_count(stream, header);
  // With no rows, nothing would bound the columns that the header claims.
  check_row_count(header.shape.front(), stream.name());
  return static_cast<int>(size);
}

void require_array_end(InputStream& stream, std::size_t count) {
  if (!stream.peek(1).empty()) {
    fail<DataError>("{}: more follows the {} values that its header promises; save one array to a file",
                    stream.name(), count);
  }
}

std::vector<double> decode_elements(std::string_view bytes, const ArrayHeader& header) {
  std::vector<double> values(bytes.size() / header.element_bytes);
  converter_for<double>(header)(bytes, header.big_endian, values.data());
  if (header.column_major) return to_row_major(values, header.shape);
  return values;
}

template <class Value>
std::vector<Value> read_elements(InputStream& stream, const ArrayHeader& header) {
  constexpr std::size_t kChunk = 1U << 15U;
  const std::size_t count = checked_count(stream, header);
  std::vector<Value> values;
  // Reserving touches no memory, so a gzip file that holds less than it claims costs only what it holds.
  values.reserve(count);
  while (values.size() < count) {
    const std::size_t done = values.size();
    values.resize(std::min(count, done + kChunk));
    const std::string_view bytes = stream.take((values.size() - done) * header.element_bytes, "its values");
    if constexpr (sizeof(Value) == 1) {
      std::ranges::copy(bytes, &values[done]);
    } else {
      converter_for<Value>(header)(bytes, header.big_endian, &values[done]);
    }
  }
  require_array_end(stream, count);
  if (header.column_major) return to_row_major(values, header.shape);
  return values;
}

template std::vector<std::uint8_t> read_elements(InputStream&, const ArrayHeader&);
template std::vector<float> read_elements(InputStream&, const ArrayHeader&);
template std::vector<double> read_elements(InputStream&, const ArrayHeader&);

}  // namespace sprintnn
