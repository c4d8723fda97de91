#pragma once

namespace sprintnn {

/// A learned row of `width` inputs for each code of one column of the data. It needs an `InputMap` that is
/// not plain.
struct Embedding {
  int source = 0;
  int categories = 0;
  int width = 0;

  /// -1 for NaN or any other value that is no code; its inputs are 0.
  [[nodiscard]] int code(float value) const {
    return value >= 0 && value < static_cast<float>(categories) ? static_cast<int>(value) : -1;
  }

  bool operator==(const Embedding&) const = default;
};

}  // namespace sprintnn
