// What a GPU gathers while it trains a network, as the analysis of divergence wants it. Pure host code, which
// the engine, `plan` and `divergence` share, so that they arrive at the same choices.
#pragma once

#include "backend/cuda/feed/sample_layout.hpp"
#include "core/random.hpp"
#include "divergence/mapping.hpp"
#include "step/shapes.hpp"

namespace sprintnn {

/// Enough to settle a mean, and to choose a mapping in under a millisecond.
constexpr Index kRequestsForChoice = 2048;

/// How such a job would use its rows, on an H100 with memory to spare.
divergence::Usage gather_usage(const Shapes& network, Index batch, Index steps);

/// The first rows of `order`: whole multiples of `unit`, as many as take about `requests` requests.
std::vector<unsigned> first_rows(const Samples& samples, const InputMap& map, const RowOrder& order,
                                 Index requests, Index unit = kTile);

/// Reads the samples' shapes alone.
divergence::GatherSite rows_site(const Samples& samples, const InputMap& map,
                                 std::span<const Embedding> embeddings, std::vector<unsigned> rows);

/// Its frequencies are counted in all the samples.
divergence::GatherSite table_site(std::string name, const Samples& samples, const InputMap& map,
                                  const Embedding& embedding, std::span<const unsigned> rows);

}  // namespace sprintnn
