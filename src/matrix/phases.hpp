#pragma once

namespace sprintnn {

/// The time of a multiply or an inverse, in seconds.
struct MatrixPhases {
  double upload = 0;
  double compute = 0;
  double download = 0;

  [[nodiscard]] double total() const { return upload + compute + download; }
};

}  // namespace sprintnn
