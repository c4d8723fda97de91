// Matrix products through cuBLASLt, which is opened only if a network needs it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "backend/cuda/runtime/gpu.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn::cuda {

/// The part of cuBLASLt's binary interface that we use. A test compares it with the toolkit's header.
namespace lt {

enum class DataType { float32 = 0, bfloat16 = 14 };
enum class ComputeType { float32 = 68, pedantic_float32 = 69 };
enum class ProductAttribute { transpose_a = 3, transpose_b = 4, epilogue = 7, biases = 8 };
enum class Preference { max_workspace_bytes = 1, reduction_schemes = 3 };
constexpr std::uint32_t kReluEpilogue = 2;
constexpr std::uint32_t kBiasEpilogue = 4;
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
  void* values;
  Precision precision;
  Index rows;
  Index columns;
  Index pitch;
  bool transposed = false;  ///< Whether the product takes its transpose.

  [[nodiscard]] Factor transpose() const { return {values, precision, rows, columns, pitch, !transposed}; }
};

struct Epilogue {
  const void* biases = nullptr;  ///< One for each column, in the result's precision.
  bool relu = false;
};

using LtHandle = std::unique_ptr<void, int (*)(Handle)>;

class Cublas {
 public:
  explicit Cublas(const Gpu& gpu);

 private:
  friend class MatrixProduct;
  const Gpu& gpu_;
  Handle handle_;
  Buffer workspace_;
};

/// Opens cuBLASLt, if it is installed.
bool cublas_loads();

/// result = left × right, summed in float32. The algorithm is chosen once.
class MatrixProduct {
 public:
  MatrixProduct(const Cublas& cublas, const Factor& left, const Factor& right, const Factor& result,
                const Epilogue& epilogue = {});

  void run() const;

 private:
  const Cublas* cublas_;
  const void* left_;
  const void* right_;
  void* result_;
  LtHandle description_;
  LtHandle left_layout_;
  LtHandle right_layout_;
  LtHandle result_layout_;
  lt::Heuristic heuristic_{};
};

}  // namespace sprintnn::cuda
