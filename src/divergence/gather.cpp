#include "divergence/gather.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace sprintnn::divergence {
namespace {

constexpr int kRequestRows = 8;
constexpr int kRequestColumns = 8;

/// Without pairs, the even and the odd columns take a request each.
int requests_per_piece(const RowLayout& layout) {
  return layout.access_width() > layout.element_bytes ? 1 : 2;
}

void gather_group(const RowLayout& layout, std::span<const unsigned> rows,
                  const std::function<void(const Footprint&)>& visit) {
  for (int piece = 0; piece < layout.columns; piece += kRequestColumns) {
    const int end = std::min(piece + kRequestColumns, layout.columns);
    for (int first = piece; first < std::min(piece + requests_per_piece(layout), end); ++first) {
      Request request;
      request.width = layout.access_width();
      for (const unsigned row : rows) {
        for (int column = first; column < end && row != kNoRow; column += 2)
          request.add(layout.address(row, column));
      }
      if (request.lanes > 0) visit(footprint_of(request));
    }
  }
}

}  // namespace

std::vector<RowLayout> as_records(std::vector<RowLayout> arrays) {
  constexpr int kSectorValues = kSectorBytes / sizeof(float);
  int end = 0;
  for (RowLayout& array : arrays) {
    // Kernels load up to four values at once where the columns are a multiple of that.
    const int offset = array.columns == 0 ? end : round_up(end, std::gcd(array.columns, 4));
    array = {.rows = array.rows, .columns = array.columns, .offset = offset};
    end = offset + array.columns;
  }
  for (RowLayout& array : arrays)
    array.pitch =
        end < kSectorValues ? static_cast<int>(std::bit_ceil<unsigned>(end)) : round_up(end, kSectorValues);
  return arrays;
}

void for_each_request(std::span<const RowLayout> arrays, std::span<const unsigned> batch,
                      const std::function<void(const Footprint&)>& visit) {
  std::vector<unsigned> group;
  for (Index first = 0; first < std::ssize(batch); first += kRequestRows) {
    group.assign(batch.begin() + first,
                 batch.begin() + std::min<Index>(first + kRequestRows, std::ssize(batch)));
    // The order of lanes changes no count, and this spares each request its sort.
    std::ranges::sort(group);
    for (const RowLayout& array : arrays) gather_group(array, group, visit);
  }
}

Index requests_per_batch(std::span<const RowLayout> arrays, Index batch) {
  Index requests = 0;
  for (const RowLayout& array : arrays) {
    const int lone_last_column = array.columns % kRequestColumns == 1 ? 1 : 0;
    requests += ceil_div(array.columns, kRequestColumns) * requests_per_piece(array) - lone_last_column;
  }
  return ceil_div(batch, kRequestRows) * requests;
}

Distribution row_cost(std::span<const RowLayout> arrays, std::span<const double> frequencies) {
  // A row's cost depends only on where it starts in a sector, which repeats every 32 rows.
  const Index rows = arrays.front().rows;
  std::vector<Distribution::Atom> atoms(kSectorBytes);
  for (unsigned row = 0; row < std::min<Index>(kSectorBytes, rows); ++row) {
    for_each_request(arrays, {&row, 1},
                     [&](const Footprint& footprint) { atoms[row].value += footprint.sectors; });
    if (frequencies.empty()) atoms[row].weight = static_cast<double>(ceil_div(rows - row, kSectorBytes));
  }
  for (Index row = 0; row < std::ssize(frequencies); ++row)
    atoms[row % kSectorBytes].weight += frequencies[row];
  return Distribution(std::move(atoms));
}

}  // namespace sprintnn::divergence
