#pragma once

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "core/lattice.hpp"

namespace sprintnn::cuda {

/// Keeps a picture's or a volume's values on the GPU, and draws its rows there, a piece at a time.
class LatticeRows {
 public:
  LatticeRows(const Gpu& gpu, const Lattice& lattice) : gpu_(gpu), module_(gpu, source()), lattice_(lattice) {
    const auto bytes = static_cast<std::size_t>(lattice.cells() * lattice.channels * lattice.value_bytes);
    lattice_.values = values_.upload<char>({static_cast<const char*>(lattice.values), bytes});
  }

  static Source source() { return {"#include \"backend/cuda/kernels/lattice.cuh\"\n", {kDrawCells}}; }

  /// Points `samples` to the rows at these positions of the order, which last until the next call.
  void draw(const RowOrder& order, Index first, Index count, DeviceSamples& samples) {
    centres_.reserve(count * lattice_.axes * sizeof(float));
    targets_.reserve(count * lattice_.channels * sizeof(float));
    gpu_.launch(module_[kDrawCells], Grid::covering(count), lattice_, order, first, count,
                centres_.as<float>(), targets_.as<float>());
    samples.floats = centres_.as<float>();
    samples.targets = targets_.as<float>();
  }

 private:
  static constexpr const char* kDrawCells = "sprintnn::cuda::draw_cells";

  const Gpu& gpu_;
  Module module_;
  Lattice lattice_;
  Buffer values_{gpu_};
  Buffer centres_{gpu_};
  Buffer targets_{gpu_};
};

}  // namespace sprintnn::cuda
