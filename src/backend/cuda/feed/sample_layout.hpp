// How the arrays of some `Samples` lie on a GPU: as they came, or copied into one record for each row.
#pragma once

#include "core/embedding.hpp"
#include "core/input_map.hpp"
#include "core/samples.hpp"
#include "divergence/gather.hpp"

namespace sprintnn {

/// The order of the arrays. One that the samples lack has no columns.
enum SampleArray { kFeatureArray, kTargetArray, kClassArray, kWeightArray, kFirstCodeArray };

std::vector<divergence::RowLayout> arrays_in_place(const Samples& samples, const InputMap& map);

/// The features are encoded unless the map is plain, and each embedding adds an array for its code.
std::vector<divergence::RowLayout> arrays_in_records(const Samples& samples, const InputMap& map,
                                                     std::span<const Embedding> embeddings);

/// The steps cannot encode. Nor do they read features that lie column after column: a copy of each batch is
/// quicker, since it has the whole GPU to wait for their sectors.
inline bool needs_records(const Samples& samples, const InputMap& map) {
  return !map.is_plain() || samples.column_major;
}

/// Zeros that precede the encoded features, so that their tiles line up with the network's inputs.
int leading_zeros(std::span<const Embedding> embeddings);

}  // namespace sprintnn
