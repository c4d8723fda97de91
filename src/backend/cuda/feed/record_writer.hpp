#pragma once

#include "backend/cuda/feed/sample_layout.hpp"
#include "backend/cuda/kernels/records.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace sprintnn::cuda {

/// Copies rows that are on the GPU into records, as `arrays_in_records` lays them out.
class RecordWriter {
 public:
  /// `samples` gives the shapes alone.
  RecordWriter(const Gpu& gpu, Handle kernel, const Samples& samples, const InputMap& map,
               std::span<const Embedding> embeddings);

  [[nodiscard]] Index record_bytes() const { return arrays_.front().row_bytes(); }

  /// Record i of the result is row `list[i]`. It takes the place of the last copy.
  DeviceSamples copy(const DeviceSamples& from, const RowList& list);

 private:
  const Gpu& gpu_;
  Handle kernel_;
  std::vector<divergence::RowLayout> arrays_;
  RowCopy copy_{};
  Buffer fields_{gpu_};
  Buffer ramps_{gpu_};
  Buffer records_{gpu_};
};

}  // namespace sprintnn::cuda
