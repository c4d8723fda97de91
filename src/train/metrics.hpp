#pragma once

#include <span>

#include "core/random.hpp"
#include "data/targets.hpp"

namespace sprintnn {

/// Scores the network's `outputs` for `rows` of a table with the targets `encoded`. Row weights do not count.
Metrics measure(const TargetEncoding& encoding, const Table& table, const EncodedTargets& encoded,
                const RowOrder& rows, std::span<const float> outputs);

}  // namespace sprintnn
