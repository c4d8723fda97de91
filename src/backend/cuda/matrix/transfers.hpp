// Copies through pinned memory. The driver's own copy from pageable memory runs on one thread, and takes far
// longer than a product does.
#pragma once

#include <functional>

#include "backend/cuda/runtime/gpu.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn::cuda::matrix {

/// Whether a matrix is quicker to copy column after column, and so lies on the GPU that way.
template <class T>
bool goes_by_columns(const MatrixView<T>& view) {
  return view.rows > 1 && view.columns > 1 && std::abs(view.row_stride) < std::abs(view.column_stride);
}

class Transfers {
 public:
  explicit Transfers(const Gpu& gpu);

  /// Leaves no gap between lines or matrices. The host's copy may change as soon as this returns.
  template <class T>
  void upload(const MatrixView<T>& view, T* device, int threads);

  /// Waits for all work on the GPU.
  void download(const void* device, void* host, Index bytes, int threads);

 private:
  /// Writes these bytes of the whole, from this offset on.
  using Packer = std::function<void(char* to, Index offset, Index bytes)>;

  void upload_packed(const Packer& pack, void* device, Index bytes, int threads);
  /// Two halves take turns, so that threads work on one while the other crosses the bus.
  char* next_half();

  const Gpu& gpu_;
  Owned pinned_;
  bool upper_ = false;
};

}  // namespace sprintnn::cuda::matrix
