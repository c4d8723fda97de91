#pragma once

#include "backend/cuda/kernels/matrix/gram_arguments.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace sprintnn::cuda {

/// A sum of products A × Aᵀ on a GPU, and the Cholesky factor of that plus a diagonal.
class GramMatrix {
 public:
  explicit GramMatrix(const Gpu& gpu) : gpu_(gpu), module_(gpu, source()) {}

  static Source source();

  /// Makes it zero, with this many rows.
  void reset(Index size);
  /// The lines that an A must have. Those past the size are zeros.
  [[nodiscard]] Index padded_size() const { return matrices_.pitch; }
  /// `depth` is the length of a line of A, and a multiple of `gram::kSlab`.
  void add(const double* lines, Index depth);

  [[nodiscard]] double trace() const;
  /// As those of `LeastSquares`.
  [[nodiscard]] bool factor(std::span<const double> added);
  void solve(std::span<double> vector);

 private:
  void plan(Index blocks);

  const Gpu& gpu_;
  Module module_;
  gram::Matrices matrices_{};
  bool is_zero_ = true;
  int workers_ = 0;
  Buffer sum_{gpu_};
  Buffer diagonal_{gpu_};
  Buffer factor_{gpu_};
  Buffer vector_{gpu_};
  Buffer tasks_{gpu_};
  Buffer starts_{gpu_};
  Buffer waits_{gpu_};
  Buffer progress_{gpu_};
};

}  // namespace sprintnn::cuda
