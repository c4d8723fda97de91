// Memory that another library owns on a GPU, in the primary context.
#pragma once

#include <vector>

#include "backend/cuda/kernels/columns.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "core/random.hpp"

namespace sprintnn::cuda {

class ForeignMemory {
 public:
  /// Waits for the default stream, on which the owner must have ordered its writes.
  explicit ForeignMemory(int ordinal);

  void download(const void* source, std::span<std::byte> destination) const;

  /// One for each column.
  [[nodiscard]] std::vector<ColumnScan> scan(const StridedRows& table) const;
  [[nodiscard]] std::vector<float> pick(const StridedRows& table, const RowOrder& rows) const;

  static Source source();

 private:
  const Gpu& gpu_;
};

}  // namespace sprintnn::cuda
