// What is found for each access site of a trace, or of our own gather.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "divergence/cumulant.hpp"
#include "divergence/mapping.hpp"
#include "divergence/profile.hpp"
#include "divergence/sharding.hpp"

namespace sprintnn::divergence {

/// In a trace a term is the sectors that a request wastes. In our own gather it is the sectors that a row
/// costs, and a window is a batch.
struct Tail {
  Index window = 0;  ///< In terms.
  Index block = 0;   ///< Of an estimate; 0 where nothing is estimated.
  Cumulant per_term;
  Cumulant per_window;
  Threshold threshold;
  std::vector<double> sums = {};  ///< Of the windows that were tested.
  std::vector<Index> flagged = {};
};

struct Sharding {
  ShardPlan plan;
  Index unreplicated_buffer = 0;  ///< The largest, with a balanced map alone.
  Index annealed_buffer = 0;
};

struct Finding {
  SiteName name;
  Access access = Access::load;
  std::optional<int> source_line = {};
  Counts counts;
  /// Its waste is constant, or repeats exactly.
  bool regular = false;
  std::string remedy = {};  ///< Empty if nothing is wasted.
  std::optional<Tail> tail = {};
  std::string refusal = {};  ///< Why there is no tail.
  std::optional<MappingChoice> mapping = {};
  std::optional<Sharding> sharding = {};
};

struct Analysis {
  double alpha = 0;
  std::optional<Usage> usage = {};     ///< Set for our own gather.
  std::vector<Finding> findings = {};  ///< The most wasted sectors first.
  std::optional<Budget> budget = {};   ///< For one window of every site that has a tail, on every rank.
  std::vector<std::string> notes = {};

  [[nodiscard]] Counts total(Access access) const;
};

/// Calibrates each site on `reference`, which may be `trace` itself, and tests the windows of `trace`.
Analysis analyse_trace(const Profile& trace, const Profile& reference, double alpha);

/// With several `ranks`, each reads `usage.batch` rows a step, and the tables are sharded.
Analysis analyse_gather(const std::vector<GatherSite>& sites, const Usage& usage, int ranks);

}  // namespace sprintnn::divergence
