// Where to keep the rows of an irregular site. Sectors are counted exactly, and gather_time.hpp turns them
// into time.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "divergence/gather.hpp"

namespace sprintnn::divergence {

enum class Mapping { in_place, pad_rows, repack_epoch };
inline constexpr std::array kMappingNames{"read in place", "pad rows", "repack each epoch"};

/// Arrays from which a training step gathers the same rows: the data's, or one embedding's table.
struct GatherSite {
  std::string name;
  std::vector<RowLayout> arrays;
  /// Rows in the order of reading; `kNoRow` for a missing category.
  std::vector<unsigned> draws;
  /// How many samples look up each row of a table. Empty for the samples' own rows, which are shuffled.
  std::vector<double> frequencies = {};
  /// What a copy turns the arrays into.
  std::vector<RowLayout> records = as_records(arrays);
  /// The steps cannot read the arrays themselves.
  bool needs_records = false;

  [[nodiscard]] std::span<const RowLayout> plain_layout() const { return needs_records ? records : arrays; }
};

/// The run, and the GPU; by default an H100.
struct Usage {
  Index batch = 256;
  Index steps = 0;               ///< That remain.
  double step_microseconds = 0;  ///< Without the gather.
  int multiprocessors = 132;
  Index cache_bytes = 50 << 20U;
  Index spare_bytes = std::numeric_limits<Index>::max();  ///< For the records of all the data's rows.
  double alpha = 1e-3;
};

struct Candidate {
  Mapping mapping = Mapping::in_place;
  Index size = 0;        ///< The values in a record.
  double sectors = 0;    ///< The mean that a batch requests.
  double threshold = 0;  ///< A batch exceeds it with a probability of at most alpha.
  /// These are in microseconds.
  double gather = 0;      ///< In one step.
  double move = 0;        ///< To set the mapping up and keep it, over all the steps.
  double net_saving = 0;  ///< Against the plain mapping, over all the steps and after the move.
};

struct MappingChoice {
  /// The plain one comes first: reading in place, or repacking for rows that need records.
  std::vector<Candidate> candidates;
  std::size_t chosen = 0;

  [[nodiscard]] const Candidate& best() const { return candidates[chosen]; }
};

/// Keeps the plain mapping unless another repays its move, and still saves a fiftieth of the run. A table has
/// only the plain one: its rows fill whole sectors, and the caches hold the popular ones.
MappingChoice choose_mapping(const GatherSite& site, const Usage& usage);

}  // namespace sprintnn::divergence
