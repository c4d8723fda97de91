// Where to keep the rows of an irregular site. Costs are in sectors requested, which need no device to count.
#pragma once

#include <string>
#include <vector>

#include "divergence/gather.hpp"

namespace sprintnn::divergence {

enum class Mapping { in_place, pad_rows, repack_epoch, reorder_by_frequency, hot_rows_on_chip };
inline constexpr std::array kMappingNames{"read in place", "pad rows", "repack each epoch",
                                          "reorder by frequency", "hot rows on the chip"};

/// An array whose rows a training step gathers.
struct GatherSite {
  std::string name;
  RowLayout layout;
  /// The rows of one or more whole batches, in the order of reading; `kNoRow` for a missing category.
  std::vector<unsigned> draws;
  /// How many samples look up each row of a table. Empty for the samples' own rows, which are shuffled.
  std::vector<double> frequencies = {};
};

struct Usage {
  Index batch = 256;
  Index steps = 0;               ///< That remain.
  int readers = 1;               ///< Models that read each batch.
  Index chip_bytes = 32 << 10U;  ///< Of a block's shared memory, for hot rows.
  /// The lookups that a block serves before its copy of a row is stale. Training changes the rows every step.
  Index lookups_per_refresh = kTile;
  double alpha = 1e-3;
};

struct Candidate {
  Mapping mapping = Mapping::in_place;
  Index size = 0;         ///< The padded row's columns, or the number of hot rows.
  double sectors = 0;     ///< The mean that one reader requests for a batch.
  double threshold = 0;   ///< A batch exceeds it with a probability of at most alpha.
  double move = 0;        ///< Sectors read and written to set the mapping up and keep it, over all the steps.
  double net_saving = 0;  ///< Against reading in place, over all the steps and after the move.
};

struct MappingChoice {
  std::vector<Candidate> candidates;  ///< Reading in place comes first.
  std::size_t chosen = 0;

  [[nodiscard]] const Candidate& best() const { return candidates[chosen]; }
};

/// Stays in place unless another mapping repays its move, and still saves a twentieth of the sectors.
MappingChoice choose_mapping(const GatherSite& site, const Usage& usage);

/// The rows from the most to the least frequent.
std::vector<unsigned> by_frequency(std::span<const double> frequencies);

}  // namespace sprintnn::divergence
