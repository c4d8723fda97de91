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

void for_each_request(const RowLayout& layout, std::span<const unsigned> batch,
                      const std::function<void(const Footprint&)>& visit) {
  std::vector<unsigned> group;
  for (Index first = 0; first < std::ssize(batch); first += kRequestRows) {
    group.assign(batch.begin() + first,
                 batch.begin() + std::min<Index>(first + kRequestRows, std::ssize(batch)));
    // The order of lanes changes no count, and this spares each request its sort.
    std::ranges::sort(group);
    gather_group(layout, group, visit);
  }
}

Index requests_per_batch(const RowLayout& layout, Index batch) {
  const int lone_last_column = layout.columns % kRequestColumns == 1 ? 1 : 0;
  return ceil_div(batch, kRequestRows) *
         (ceil_div(layout.columns, kRequestColumns) * requests_per_piece(layout) - lone_last_column);
}

Distribution row_cost(const RowLayout& layout, std::span<const double> frequencies, Index free_rows) {
  // A row's cost depends only on where it starts in a sector, which repeats every 32 rows.
  std::vector<Distribution::Atom> atoms(kSectorBytes + 1);
  for (unsigned row = 0; row < std::min<Index>(kSectorBytes, layout.rows); ++row)
    gather_group(layout, {&row, 1},
                 [&](const Footprint& footprint) { atoms[row].value += footprint.sectors; });
  for (Index row = 0; row < layout.rows; ++row)
    atoms[row < free_rows ? kSectorBytes : row % kSectorBytes].weight +=
        frequencies.empty() ? 1 : frequencies[row];
  return Distribution(std::move(atoms));
}

}  // namespace sprintnn::divergence
