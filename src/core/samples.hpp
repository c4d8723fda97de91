#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>

#include "core/lattice.hpp"

namespace sprintnn {

/// A view of rows in host memory, row after row. Features come as floats or as bytes, and targets, which only
/// training needs, as classes or as numbers.
struct Samples {
  Index rows = 0;
  std::span<const float> floats = {};
  std::span<const std::uint8_t> bytes = {};
  std::span<const int> classes = {};
  std::span<const float> targets = {};
  std::span<const float> weights = {};  ///< Empty if every row weighs 1.
  /// `floats` lies column after column instead. Only a GPU's engine takes that.
  bool column_major = false;
  /// `floats` lies in the memory of the engine's GPU.
  bool on_gpu = false;
  /// If set, it gives the features and the targets, for a plain `InputMap`.
  const Lattice* lattice = nullptr;

  /// For the engines that take nothing else.
  [[nodiscard]] const Samples& by_rows() const {
    if (column_major) throw std::logic_error("only a GPU reads features that lie column after column");
    return *this;
  }

  [[nodiscard]] float feature(Index index) const {
    return bytes.empty() ? floats[index] : static_cast<float>(bytes[index]);
  }

  /// In either order of the features, of which a row has `columns`.
  [[nodiscard]] float feature(Index row, int column, int columns) const {
    return feature(column_major ? column * rows + row : row * columns + column);
  }

  /// Calls `visit` with a pointer to the features, of whichever type they are.
  template <class Visit>
  void visit_features(Visit visit) const {
    bytes.empty() ? visit(floats.data()) : visit(bytes.data());
  }
};

}  // namespace sprintnn
