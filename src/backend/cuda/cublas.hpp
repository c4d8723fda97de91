// Matrix products through cuBLASLt, which is opened only if a network needs it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "backend/cuda/gpu.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn::cuda {

/// The part of cuBLASLt's binary interface that we use. A test compares it with the toolkit's header.
namespace lt {

enum class DataType { float32 = 0, bfloat16 = 14 };
enum class ComputeType { float32 = 68 };
enum class ProductAttribute { transpose_a = 3, transpose_b = 4 };
enum class Preference { max_workspace_bytes = 1, reduction_schemes = 3 };
/// Split sums meet in the workspace, in a fixed order.
constexpr std::uint32_t kReduceInComputeType = 2;

struct Heuristic {
  std::array<std::uint64_t, 8> algorithm;
  std::size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

}  // namespace lt

/// A row-major matrix on the device, as it is stored.
struct Factor {
  const void* values;
  Index rows;
  Index columns;
  Index pitch;
  bool transposed = false;  ///< Whether the product takes its transpose.
};

using LtHandle = std::unique_ptr<void, int (*)(Handle)>;

class Cublas {
 public:
  explicit Cublas(const Gpu& gpu);

 private:
  friend class MatrixProduct;
  const Gpu& gpu_;
  LtHandle handle_;
  Buffer workspace_;
};

/// result = left × right, in float32 from factors of `precision`. The algorithm is chosen once.
class MatrixProduct {
 public:
  MatrixProduct(const Cublas& cublas, Precision precision, const Factor& left, const Factor& right,
                float* result, Index result_pitch);

  void run() const;

 private:
  const Cublas* cublas_;
  const void* left_;
  const void* right_;
  float* result_;
  LtHandle description_;
  LtHandle left_layout_;
  LtHandle right_layout_;
  LtHandle result_layout_;
  lt::Heuristic heuristic_{};
};

}  // namespace sprintnn::cuda
