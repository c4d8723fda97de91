#pragma once

#include <array>

#include "backend/cuda/kernels/embedding/arguments.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cuda {

/// How one table lies. No layout changes a result.
struct TableLayout {
  int pitch = 0;  ///< 0 for the embedding's width.
  /// The category in each row; empty for their own order.
  std::vector<unsigned> order = {};
  int hot_rows = 0;

  bool operator==(const TableLayout&) const = default;
};

/// A network's embeddings on a GPU, with their moments.
class EmbeddingTables {
 public:
  EmbeddingTables(const Gpu& gpu, const Shapes& shapes, bool training);

  static Source source() {
    return {"#include \"backend/cuda/kernels/embedding/embedding.cuh\"\n",
            {kMoveTable, sort_kernel(kFewSortWarps), sort_kernel(kManySortWarps)}};
  }

  /// `values` are all the tables, in the flat layout.
  void write(State part, std::span<const float> values);
  void read(State part, std::span<float> values);

  /// Moves the tables whose layout changes. Rows must then be bound again, with `places`.
  void lay_out(std::vector<TableLayout> layouts);
  /// For each table, the row of each category, on the device; null for their own order.
  [[nodiscard]] std::vector<const int*> places() const;

  [[nodiscard]] const Lookups& lookups() const { return lookups_; }
  /// The same for a job that trains: sorts the uses of its batches.
  Lookups lookups_for_training(Job job);
  /// The most rows that one such job may have, so that its sort takes bounded memory.
  [[nodiscard]] Index most_rows() const;

 private:
  static constexpr const char* kMoveTable = "sprintnn::cuda::move_table";
  static constexpr int kFewSortWarps = 8;
  static constexpr int kManySortWarps = 32;

  static std::string sort_kernel(int warps) {
    return "sprintnn::cuda::sort_uses<" + std::to_string(warps) + ">";
  }

  struct Table {
    TableLayout layout;
    EmbeddingTable on_device;
    std::vector<Buffer> state;
    Buffer places;
    Buffer categories_at;

    [[nodiscard]] Index values() const { return Index{on_device.categories} * on_device.width; }
  };

  [[nodiscard]] Table make_table(std::size_t index, TableLayout layout) const;
  void move(const Table& table, int part, const Buffer& flat, bool inward) const;
  void publish();

  const Gpu& gpu_;
  const Shapes& shapes_;
  int parts_;
  Module module_;
  std::vector<Table> tables_;
  Lookups lookups_{};
  Buffer descriptions_{gpu_};
  Buffer flat_{gpu_};
  std::array<Buffer, 2> uses_{Buffer(gpu_), Buffer(gpu_)};
};

/// Cuts each `UpdateEmbedding` along the batch's sorted uses, whose runs no two tasks share.
KernelGraph spread_embedding_updates(KernelGraph graph, int workers);

}  // namespace sprintnn::cuda
