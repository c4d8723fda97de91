#pragma once

#include "backend/cuda/paths/streaming/layout.hpp"

namespace sprintnn::cuda {

/// The microseconds that each path should take for a step, from its shape alone. The paths round differently,
/// so choosing by timing would make the model depend on the moment.
class PathCosts {
 public:
  PathCosts(const Network& network, bool training, Index batch, Precision precision,
            const GpuProperties& gpu);

  [[nodiscard]] double resident() const;
  [[nodiscard]] double streaming(const streaming::Layout& layout) const;
  [[nodiscard]] double tiled(Schedule schedule) const;
  [[nodiscard]] double library() const;

 private:
  bool training_;
  int variant_;  ///< The row of each table of coefficients.
  double multiprocessors_;
  double layers_;
  int packs_in_tile_;  ///< Of pictures.
  int team_ = 1;
  // The rest are counted in tiles.
  double rows_;
  double weights_ = 0;
  double activations_;  ///< Of one tile of rows.
};

}  // namespace sprintnn::cuda
