// What IDX and .npy have in common: a header, then numbers of one type.
#pragma once

#include <cstdint>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/input_stream.hpp"

namespace sprintnn {

enum class ElementKind { unsigned_integer, signed_integer, floating };

struct ArrayHeader {
  const char* format = "";
  std::vector<Index> shape;
  ElementKind kind = ElementKind::floating;
  int element_bytes = 0;
  bool big_endian = false;
  bool column_major = false;

  [[nodiscard]] bool holds_bytes() const {
    return kind == ElementKind::unsigned_integer && element_bytes == 1;
  }
};

/// All the values. Throws if the header claims more than the file can hold.
std::size_t checked_count(const InputStream& stream, const ArrayHeader& header);

/// The values in one row. Throws if the header claims no rows, or more than the file can hold.
int checked_row_size(const InputStream& stream, const ArrayHeader& header);

/// Throws if more follows the array's `count` values.
void require_array_end(InputStream& stream, std::size_t count);

/// All the values of an array with that header, row after row.
std::vector<double> decode_elements(std::string_view bytes, const ArrayHeader& header);

/// Reads the rest of the file, row after row, as std::uint8_t, float or double.
template <class Value>
std::vector<Value> read_elements(InputStream& stream, const ArrayHeader& header);

}  // namespace sprintnn
