#include "data/array_layout.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/fail.hpp"
#include "data/gpu_features.hpp"

namespace sprintnn {
namespace {

std::vector<Index> without_ones(std::vector<Index> axes) {
  std::erase(axes, 1);
  return axes;
}

/// Nothing if rows with these axes make no such picture in either order.
std::optional<bool> has_channels_last_for(const std::vector<Index>& row, const MapShape& picture) {
  const std::vector<Index> axes = without_ones(row);
  const auto is_plane = [&](std::span<const Index> rest) {
    return rest.size() <= 1 || std::ranges::equal(rest, without_ones({picture.height, picture.width}));
  };
  if (axes.size() <= 1 || (picture.channels == 1 && is_plane(axes))) return false;
  if (axes.front() == picture.channels && is_plane(std::span(axes).subspan(1))) return false;
  if (axes.back() == picture.channels && is_plane(std::span(axes).first(axes.size() - 1))) return true;
  return std::nullopt;
}

/// Transposes each of the matrices of `height` × `width` that lie one after the other.
template <class Value>
void transpose_each(std::vector<Value>& values, Index height, Index width) {
  std::vector<Value> matrix(height * width);
  for (auto first = values.begin(); first != values.end(); first += height * width) {
    std::copy_n(first, matrix.size(), matrix.begin());
    for (Index y = 0; y < height; ++y) {
      for (Index x = 0; x < width; ++x) first[x * height + y] = matrix[y * width + x];
    }
  }
}

/// Moves the source's last axis to the front of each row, or back again.
void move_last_axis(Table& table, Index channels) {
  const Index positions = table.features() / channels;
  const auto [height, width] =
      table.header.channels_last ? std::pair(channels, positions) : std::pair(positions, channels);
  table.header.channels_last = !table.header.channels_last;
  if (!table.bytes.empty()) return transpose_each(table.bytes, height, width);
  // The floats may be the caller's own, or on a GPU.
  std::vector<float> values = table.on_gpu ? table.on_gpu->fetch({.count = table.rows})
                                           : std::vector(table.floats.begin(), table.floats.end());
  transpose_each(values, height, width);
  table.on_gpu = nullptr;
  const std::span<const float> kept = values;
  table.keep_floats(kept, std::move(values));
}

}  // namespace

Header array_header(std::span<const Index> shape) {
  const std::span<const Index> axes = shape.subspan(1);
  return {.columns = static_cast<int>(std::reduce(axes.begin(), axes.end(), Index{1}, std::multiplies())),
          .image = axes.size() > 1,
          .picture = picture_shape(shape),
          .axes = {axes.begin(), axes.end()}};
}

template <class Value>
void put_channels_first(Header& header, std::vector<Value>& values) {
  header.channels_last =
      !header.picture.empty() && has_channels_last_for(header.axes, header.picture) == true;
  if (header.channels_last) transpose_each(values, header.picture.positions(), header.picture.channels);
}

template void put_channels_first(Header&, std::vector<std::uint8_t>&);
template void put_channels_first(Header&, std::vector<float>&);
template void put_channels_first(Header&, std::vector<double>&);

std::optional<Table> arranged_as(const Table& table, const MapShape& picture) {
  const Header& header = table.header;
  if (header.picture.size() != picture.size() || picture.size() != table.features()) return std::nullopt;
  const std::optional<bool> channels_last = has_channels_last_for(header.axes, picture);
  const std::string axes = fmt::to_string(fmt::join(header.axes, "x"));
  if (!channels_last) {
    fail<DataError>(
        "{}: its pictures are {}, but the model takes {}; give that shape with the channels first or last, "
        "or flat rows",
        table.source, header.picture.text(), picture.text());
  }
  if (*channels_last == header.channels_last) return std::nullopt;
  Table arranged = table;
  move_last_axis(arranged, *channels_last ? picture.channels : header.picture.channels);
  arranged.header.picture = picture;
  arranged.notes.push_back(
      *channels_last
          ? fmt::format("Transposed each row of {} to {}, taking its last axis for the channels", axes,
                        picture.text())
          : fmt::format("Took the first axis of each row of {} for the channels, as the network asks", axes));
  return arranged;
}

}  // namespace sprintnn
