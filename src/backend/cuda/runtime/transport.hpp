// Sums a gradient over the ranks' GPUs, on a stream of its own, while the GPU's stream goes on. It also
// carries the rows of sharded tables.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "backend/cuda/runtime/gpu.hpp"
#include "core/ranks.hpp"

namespace sprintnn::cuda {

/// One layer's gradient, on the device.
struct GradientMessage {
  std::span<float> own;
  float* total = nullptr;
};

class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// Follows what the GPU's stream has been given so far.
  virtual void start(std::size_t message) = 0;
  /// What the GPU's stream is given from now on sees the total.
  virtual void finish(std::size_t message) = 0;
  /// Returns once no sum depends on another rank any more, so that it is safe to wait for the GPU.
  virtual void settle() {}

  /// As `Ranks::exchange`, for parcels on the device. It follows and precedes the work of the GPU's stream.
  virtual void exchange(std::span<const Parcel> parcels) = 0;
};

/// Every rank must call these together.
bool ranks_share_a_gpu(Ranks& ranks, int ordinal);
/// Why the sums must go through host memory; empty if NCCL can carry them.
std::string obstacle_to_nccl(Ranks& ranks, int ordinal);
std::unique_ptr<Transport> connect_gpus(Ranks& ranks, const Gpu& gpu,
                                        std::span<const GradientMessage> messages);

}  // namespace sprintnn::cuda
