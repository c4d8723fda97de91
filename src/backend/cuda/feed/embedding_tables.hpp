#pragma once

#include <array>

#include "backend/cuda/feed/row_exchange.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cuda {

/// A network's embeddings on a GPU, with their moments.
class EmbeddingTables {
 public:
  /// A prediction with a sharded table takes at most so many rows at once.
  static constexpr Index kMostFetchedRows = 65536;

  /// The spec must outlive it.
  EmbeddingTables(const Gpu& gpu, const EngineSpec& spec);

  static Source source() {
    return {"#include \"backend/cuda/kernels/embedding/embedding.cuh\"\n",
            {kRouteRows, sort_kernel(kFewSortWarps), sort_kernel(kManySortWarps)}};
  }

  /// `values` are all the tables, in the flat layout. Those that `read` is given must be zeros.
  void write(State part, std::span<const float> values);
  void read(State part, std::span<float> values);

  [[nodiscard]] const Lookups& lookups() const { return lookups_; }
  /// The same for a job that trains: sorts the uses of its batches.
  Lookups lookups_for_training(Job job);
  /// The most rows that one such job may have, so that its sort takes bounded memory.
  [[nodiscard]] Index most_rows() const;

  /// Each launch with a sharded table needs this first. Every rank must call it, `read` and `review_traffic`
  /// together. For `count` positions of the order. In training a rank takes its share of those, and otherwise
  /// all.
  void fetch(const Samples& samples, const RowOrder& order, Index first, Index count, bool training);
  void review_traffic();

 private:
  static constexpr const char* kRouteRows = "sprintnn::cuda::route_rows";
  static constexpr int kFewSortWarps = 8;
  static constexpr int kManySortWarps = 32;

  static std::string sort_kernel(int warps) {
    return "sprintnn::cuda::sort_uses<" + std::to_string(warps) + ">";
  }

  struct Table {
    EmbeddingTable on_device{};
    std::vector<Buffer> state = {};
    std::unique_ptr<RowExchange> exchange = {};
    Buffer places;

    [[nodiscard]] Index values() const { return Index{on_device.categories} * on_device.width; }
    [[nodiscard]] Index stored_values() const { return Index{on_device.stored_rows} * on_device.width; }
  };

  [[nodiscard]] Table make_table(int index) const;
  /// A rank's rows of a batch are whole tiles.
  [[nodiscard]] Index share() const { return round_up(spec_.training.value().share(), kTile); }

  const Gpu& gpu_;
  const EngineSpec& spec_;
  Module module_;
  std::vector<Table> tables_;
  Lookups lookups_{};
  Buffer descriptions_{gpu_};
  std::array<Buffer, 2> uses_{Buffer(gpu_), Buffer(gpu_)};
  /// Made at the first fetch, since a plan that is only shown has no other ranks.
  std::unique_ptr<Transport> transport_;
};

/// Cuts each `UpdateEmbedding` along the batch's sorted uses, whose runs no two tasks share.
KernelGraph spread_embedding_updates(KernelGraph graph, int workers);

}  // namespace sprintnn::cuda
