#pragma once

#include <array>
#include <functional>
#include <optional>

#include "backend/cuda/feed/lattice_rows.hpp"
#include "backend/cuda/feed/record_writer.hpp"
#include "divergence/mapping.hpp"

namespace sprintnn::cuda {

/// Gets rows to the GPU. Data that fits is uploaded once. Larger data stays on the host, which gathers it in
/// pieces into pinned memory; one piece is gathered and copied while the GPU works on the one before.
///
/// The kernels read the rows where they are, or from records: those of all the rows, written once, or those
/// of one piece at a time. An `InputMap` that is not plain is applied as the records are written.
class SampleFeed {
 public:
  /// Members that each take their own rows train together only if all the records are kept.
  enum class Records { if_cheap, if_possible };

  SampleFeed(const Gpu& gpu, InputMap map, std::vector<Embedding> embeddings = {},
             Records kept = Records::if_cheap);

  /// The most that the records of all the rows may take; 0 if the rows themselves do not fit.
  /// SPRINTNN_CUDA_DATA_BYTES, if it is set, limits the GPU memory that the data takes.
  [[nodiscard]] Index room_for_records(const Samples& samples) const;

  /// Without a mapping, rows that need records are copied once, and others are read in place. Records that
  /// have no room are written piece by piece.
  void bind(const Samples& samples, std::optional<divergence::Mapping> mapping = {});

  [[nodiscard]] const Samples& samples() const { return samples_; }

  /// The most rows that one piece should have, or all of them.
  [[nodiscard]] Index piece_rows() const { return piece_rows_; }

  /// Every row, for kernels that bring their own lists; null if the rows only exist piece by piece.
  [[nodiscard]] const DeviceSamples* all_rows() const {
    return streams_ || repacks_ || lattice_ ? nullptr : &on_device_;
  }

  /// Given the rows of a piece, and their position among those that were asked for.
  using Consumer = std::function<void(const DeviceSamples&, const RowList&, Index)>;

  /// Hands positions [first, first + count) of `order` to `consume`, in pieces of `piece` rows.
  void feed(const RowOrder& order, Index first, Index count, Index piece, const Consumer& consume);

  /// The kernels that list and copy rows.
  static Source source() {
    return {"#include \"backend/cuda/kernels/records.cuh\"\n", {kListRows, kCopyRows}};
  }

  /// A kernel that needs no resources, for asking how many blocks fit.
  [[nodiscard]] Handle any_kernel() const { return list_rows_; }
  /// The same, from a module of `source`.
  static Handle any_kernel(const Module& module) { return module[kListRows]; }

 private:
  static constexpr const char* kListRows = "sprintnn::cuda::list_rows";
  static constexpr const char* kCopyRows = "sprintnn::cuda::copy_rows";

  struct Stage {
    Owned host;
    Buffer device;
    std::size_t bytes = 0;
  };

  void feed_from_host(const RowOrder& order, Index first, Index count, Index piece, const Consumer& consume);
  RowList list_rows(const RowOrder& order, Index first, Index count);
  DeviceSamples send_piece(Stage& stage, const RowOrder& order, Index first, Index count) const;

  const Gpu& gpu_;
  InputMap map_;
  std::vector<Embedding> embeddings_;
  Records kept_;
  Module module_;
  Handle list_rows_;
  Samples samples_;
  DeviceSamples on_device_{};
  bool streams_ = false;
  bool repacks_ = false;
  std::optional<RecordWriter> records_;
  std::optional<LatticeRows> lattice_;
  std::size_t held_bytes_ = 0;  ///< Of the last data, which the next takes over.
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
