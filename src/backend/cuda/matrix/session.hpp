// One call's use of a GPU. Kernels, memory and the last inverse's graph outlast it, since each takes longer
// to prepare than most matrices take to compute.
#pragma once

#include <functional>
#include <mutex>

#include "backend/cuda/matrix/matrix_ops.hpp"
#include "backend/cuda/matrix/transfers.hpp"
#include "backend/cuda/matrix/vendor.hpp"
#include "backend/cuda/runtime/launch_graph.hpp"

namespace sprintnn::cuda::matrix {

/// A batch goes through the GPU in parts of this much memory, and no more is kept after a call.
constexpr Index kUsualBytes = 512 << 20;

/// The matrices in each of the fewest even parts that have `most` or fewer.
inline Index part_length(Index batch, Index most) {
  return ceil_div(batch, ceil_div(batch, std::max<Index>(most, 1)));
}

/// Deals out one allocation.
struct Carver {
  char* memory = nullptr;  ///< Null while it is being sized.
  Index bytes = 0;

  template <class T>
  T* take(Index count) {
    constexpr Index kAlignment = 256;
    T* const start = memory == nullptr ? nullptr : reinterpret_cast<T*>(memory + bytes);
    bytes += round_up(count * Index{sizeof(T)}, kAlignment);
    return start;
  }
};

/// Calls on one GPU take turns.
class Session {
 public:
  explicit Session(const Call& call);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] const Gpu& gpu() const;
  [[nodiscard]] Handle kernel(const Source& source, std::size_t index = 0) const;
  /// Throws `DeviceError` if cuBLAS is absent.
  [[nodiscard]] Vendor& vendor() const;

  /// Calls `carve` twice: to size the memory, and to deal it out. It holds anything; in a timed call it holds
  /// NaN, so that no kernel can pass on an earlier one's result.
  void lay_out(const std::function<void(Carver&)>& carve);

  /// Fills it with NaN.
  void spoil(void* memory, Index bytes) const;

  /// Records anew unless the last graph had the same `key`, which must settle all that `record` does.
  const LaunchGraph& graph(const std::string& key, const std::function<void(GraphRecorder&)>& record) const;

  template <class T>
  void upload(const MatrixView<T>& view, T* device) const {
    time_transfer(&MatrixPhases::upload, [&] { transfers().upload(view, device, call_.threads); });
  }

  void compute(const std::function<void()>& launch) const;

  template <class T>
  void download(const T* device, T* host, Index count) const {
    time_transfer(&MatrixPhases::download,
                  [&] { transfers().download(device, host, count * Index{sizeof(T)}, call_.threads); });
  }

 private:
  struct Kept;

  static Kept& kept_for(const Gpu& gpu);
  [[nodiscard]] Transfers& transfers() const;
  void time_transfer(double MatrixPhases::* phase, const std::function<void()>& transfer) const;

  const Call& call_;
  Kept& kept_;
  std::scoped_lock<std::mutex> lock_;
  Index bytes_ = 0;
};

}  // namespace sprintnn::cuda::matrix
