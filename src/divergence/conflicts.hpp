// What one warp's atomic request costs in shared memory. Lanes that add to the same bank take turns, even at
// the same address, where a load would serve them all at once.
#pragma once

#include <span>

namespace sprintnn::divergence {

constexpr unsigned kSharedBanks = 32;

/// The turns that the lanes take, given the word that each adds to. If blocks each own a slice of
/// `slice_words` and pass over the other lanes, it is the sum over those blocks.
int turns_of(std::span<const unsigned> words, unsigned slice_words);

}  // namespace sprintnn::divergence
