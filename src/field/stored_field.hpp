// A picture or a volume in memory, in no more room than its file's values take.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/lattice.hpp"
#include "data/field_format.hpp"
#include "formats/array/binary_array.hpp"

namespace sprintnn {

struct StoredField {
  std::string source;  ///< For messages.
  FieldFormat format;
  std::vector<std::string> channel_names;
  /// Its targets have the mean 0, and span 2 from black to white.
  Lattice lattice;
  std::shared_ptr<const void> owner;
  /// A value in its own units is `origin` + `unit` × the one that is stored.
  double origin = 0;
  double unit = 1;

  [[nodiscard]] double value(Index cell, int channel) const {
    return origin + unit * lattice.value(static_cast<unsigned>(cell), channel);
  }
};

/// These throw `DataError` for a shape that is no field's, and for a value that is not finite.
StoredField read_field(const std::filesystem::path& path);
StoredField field_of_memory(const ArrayHeader& header, const void* values);

/// Without values.
Lattice lattice_of(std::span<const Index> sides);

}  // namespace sprintnn
