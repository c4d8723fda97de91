#pragma once

#include <vector>

#include "data/table.hpp"
#include "data/targets.hpp"

namespace sprintnn {

/// The features with many categories of fewer than `common` rows, among which the target varies no more than
/// it would by chance. A network would memorise those.
std::vector<int> features_of_noise(const Table& table, const EncodedTargets& targets, Index common);

/// The features that look like ids, by their name or their many categories, and whose repeated values all but
/// determine the target. A split by chance would then score a network on what it has memorised.
std::vector<int> leaking_identifiers(const Table& table, const EncodedTargets& targets);

}  // namespace sprintnn
