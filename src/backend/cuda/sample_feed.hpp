#pragma once

#include <array>
#include <functional>

#include "backend/cuda/gpu.hpp"
#include "backend/cuda/kernels/arguments.hpp"
#include "core/input_map.hpp"
#include "core/samples.hpp"

namespace sprintnn::cuda {

/// Gets rows to the GPU. Data that fits is uploaded once. Larger data stays on the host, which gathers it in
/// pieces into pinned memory; one piece is gathered and copied while the GPU works on the one before.
class SampleFeed {
 public:
  SampleFeed(const Gpu& gpu, InputMap scaling);

  /// SPRINTNN_CUDA_DATA_BYTES, if it is set, limits the GPU memory that the data takes.
  void bind(const Samples& samples);

  /// The most rows that one piece should have, or all of them.
  [[nodiscard]] Index piece_rows() const { return piece_rows_; }

  /// Given the rows of a piece, and their position among those that were asked for.
  using Consumer = std::function<void(const DeviceSamples&, const RowList&, Index)>;

  /// Hands positions [first, first + count) of `order` to `consume`, in pieces of `piece` rows.
  void feed(const RowOrder& order, Index first, Index count, Index piece, const Consumer& consume);

  /// A kernel that needs no resources, for asking how many blocks fit.
  [[nodiscard]] Handle any_kernel() const { return list_rows_; }

 private:
  struct Stage {
    Owned host;
    Buffer device;
    std::size_t bytes = 0;
  };

  RowList list_rows(const RowOrder& order, Index first, Index count);
  DeviceSamples send_piece(Stage& stage, const RowOrder& order, Index first, Index count) const;

  const Gpu& gpu_;
  Module module_;
  Handle list_rows_;
  Samples samples_;
  DeviceSamples on_device_{};
  bool streams_ = false;
  Index piece_rows_ = 0;
  std::size_t row_bytes_ = 0;
  Buffer shift_{gpu_};
  Buffer scale_{gpu_};
  std::vector<Buffer> arrays_;
  Buffer rows_{gpu_};
  Owned copy_stream_;
  std::array<Stage, 2> stages_{Stage{{}, Buffer(gpu_)}, Stage{{}, Buffer(gpu_)}};
};

}  // namespace sprintnn::cuda
