// A block takes `Config::kRowTiles` tiles of rows forward, through the loss and backward, by following its
// member's instructions. A barrier ends each, and what the owners of the weights need is published.
#pragma once

#include "backend/cuda/kernels/embedding/look_up.cuh"
#include "backend/cuda/kernels/ensemble/routines.cuh"

namespace sprintnn::cuda::ensemble {

/// The instructions of a kernel that is compiled for one network.
template <class... Fixed>
struct FixedInstructions {};

template <class Config, bool Training>
class Rows {
 public:
  __forceinline__ Rows(MemberRing<Config>& ring, int warp, int block, const Publisher<Config>& publisher)
      : ring_(ring), rows_{warp, block * Config::kRowTiles}, publisher_(publisher) {}

  /// The fetching warp calls this to bring in the weights, in the order of their use.
  static __forceinline__ void fetch(MemberRing<Config>& ring) {
    const char* const packed = member().packed_weights;
    if constexpr (Config::kFixed) {
      [&]<class... Fixed>(FixedInstructions<Fixed...>) {
        (fetch_for(Fixed(), ring, packed), ...);
      }(typename Config::Instructions());
    } else {
#pragma unroll 1
      for (const Instruction instruction : Program()) fetch_for(instruction, ring, packed);
    }
  }

  /// Looks up the warp's tile of rows, and starts them on their way to the cache.
  __forceinline__ void locate(int step) {
    const Job& job = member().job;
    rows_.tile = TileRows::locate(job, step, rows_.first_tile + row(), job.rows(step));
    if constexpr (!Training) return;
    const int columns = plan_of<Config>().inputs.columns - skipped_tiles() * kTile;
#pragma unroll 1
    for (int column = first_column(); column < whole_tiles(columns); column += kSharers)
      prefetch_inputs(job.samples, rows_.tile, column, columns);
    if constexpr (Config::kEmbeds) rows_.tile.prefetch(job.samples, job.samples.codes, 0, job.lookups.count);
  }

  /// Gathers the step's inputs, less those of embeddings, and ends in a barrier. It needs no weights, so it
  /// can run ahead of their update.
  __forceinline__ void gather(int step) {
    // Loads in flight together, since each waits for the cache at least.
    constexpr int kTogether = 4;
    const Job& job = member().job;
    const DeviceSamples samples = job.samples;
    const Instruction inputs = inputs_of(step);
    const Routines<Config, Training> routines(inputs, rows_, publisher_);
    const int tiles = whole_tiles(inputs.columns);
    const int skipped = skipped_tiles();
    if constexpr (Training) {
      rows_.tile.load_labels(samples);
      rows_.dropout_key = job.values[step].dropout_key;
      per_row_ = 1 / static_cast<float>(job.rows(step));
      if (rows_.warp < Config::kRowTiles && samples.classes == nullptr)
        targets_ = gather_targets(job, rows_.tile, 0, plan_of<Config>().outputs);
    }
#pragma unroll 1
    for (int first = embedded_tiles() + first_column(); first < tiles; first += kTogether * kSharers) {
      Fragment loaded[kTogether]{};
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        if (const int column = first + i * kSharers; i * kSharers < tiles && column < tiles)
          loaded[i] = load_inputs(samples, rows_.tile, column - skipped, inputs.columns - skipped * kTile);
      }
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        if (const int column = first + i * kSharers; i * kSharers < tiles && column < tiles)
          routines.put(scale_inputs(loaded[i], samples, rows_.tile, column - skipped), row(), column);
      }
    }
    hand_on(embedded_tiles() == 0 ? inputs : Instruction{});
  }

  /// Takes the gathered rows through the network, and returns the lane's share of their loss.
  __forceinline__ float propagate(int step) {
    if (Training && rows_.warp < Config::kRowTiles && member().job.samples.classes != nullptr)
      targets_ = gather_targets(member().job, rows_.tile, 0, plan_of<Config>().outputs);
    // The first weights arrive only once every block has finished the step before. Until then the tables may
    // be changing, and the owners may be reading what is published.
    ring_.await();
    if (embedded_tiles() > 0) look_up_inputs(step);
    loss_ = 0;
    if constexpr (Config::kFixed) {
      run_each(typename Config::Instructions());
    } else {
#pragma unroll 1
      for (const Instruction instruction : Program()) run<Config>(instruction);
    }
    return loss_;
  }

 private:
  static constexpr int kSharers = Routines<Config, Training>::kSharers;

  /// The member's instructions in shared memory. A loop copies each to registers, where no barrier can make
  /// it stale.
  struct Program {
    static const Instruction* begin() { return instructions(); }
    static const Instruction* end() {
      return begin() + (Training ? member().plan.instruction_count : member().plan.loss_instruction + 1);
    }
  };

  template <class Own>
  static __forceinline__ void fetch_for(const Own& own, MemberRing<Config>& ring, const char* packed) {
    if (is_product(own.routine)) Product<Config, Own>(own).fetch(ring, packed);
  }

  template <class... Fixed>
  __forceinline__ void run_each(FixedInstructions<Fixed...> /*all*/) {
    (run<Fixed>(Fixed()), ...);
  }

  template <class Listed, class Own>
  __forceinline__ void run(const Own& own) {
    const Routines<Config, Training, Own, Listed> routines(own, rows_, publisher_);
    if (is_product(own.routine)) {
      if constexpr (Listed::kMostTiles > 0) routines.multiply(ring_);
    } else if (is_transform(own.routine)) {
      if constexpr (Listed::kBranches) routines.transform();
    } else if constexpr (!Training) {
      routines.store_predictions();
    } else if constexpr (requires { typename Listed::Losses; }) {
      loss_ = routines.take_loss(targets_, per_row_);
    }
    hand_on(own);
  }

  /// Slower owners may still be reading the last step's inputs, so they are published to two places in turn.
  static __forceinline__ Instruction inputs_of(int step) {
    const GatheredInputs inputs = plan_of<Config>().inputs;
    return {.result = inputs.offset,
            .columns = inputs.columns,
            .panel = inputs.panel < 0 ? -1 : inputs.panel + (step & 1) * whole_tiles(inputs.columns)};
  }

  /// The tiles of inputs that embeddings fill wholly or in part, and those that they fill wholly.
  static int embedded_tiles() { return Config::kEmbeds ? whole_tiles(plan_of<Config>().embedded_inputs) : 0; }
  static int skipped_tiles() { return Config::kEmbeds ? plan_of<Config>().embedded_inputs / kTile : 0; }

  [[nodiscard]] int row() const { return static_cast<int>(unsigned(rows_.warp) % Config::kRowTiles); }
  [[nodiscard]] int first_column() const {
    return static_cast<int>(unsigned(rows_.warp) / Config::kRowTiles);
  }

  __forceinline__ void look_up_inputs(int step) const {
    const Instruction inputs = inputs_of(step);
    const Routines<Config, Training> routines(inputs, rows_, publisher_);
#pragma unroll 1
    for (int column = first_column(); column < embedded_tiles(); column += kSharers)
      routines.put(gather_embedded(member().job, rows_.tile, column, inputs.columns), row(), column);
    hand_on(inputs);
  }

  __forceinline__ void hand_on(const auto& done) const {
    if constexpr (Training) {
      publisher_.end_tensor(done.result, done.panel >= 0 ? whole_tiles(done.columns) : 0, done.panel);
    } else {
      sync_warps(kPatchWarps);
    }
  }

  MemberRing<Config>& ring_;
  BlockRows rows_;
  Publisher<Config> publisher_;
  Fragment targets_{};  ///< Their first tile, loaded long before the loss needs it.
  float per_row_ = 0;   ///< One over the batch's real rows.
  float loss_ = 0;
};

}  // namespace sprintnn::cuda::ensemble
