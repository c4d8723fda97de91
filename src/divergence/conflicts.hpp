// What one warp's atomic request costs in shared memory. Lanes that add to the same bank take turns, even at
// the same address, where a load would serve them all at once.
#pragma once

#include <span>

namespace sprintnn::divergence {

constexpr unsigned kSharedBanks = 32;

/// Adds the turns that the lanes take, given the word that each adds to. Blocks each own a slice of
/// `slice_words`, and pass over the other lanes, so there is a count for each slice. Returns the sum of those
/// turns.
int add_turns(std::span<const unsigned> words, unsigned slice_words, std::span<int> by_slice);

}  // namespace sprintnn::divergence
