#include "divergence/conflicts.hpp"

#include <algorithm>
#include <array>

#include "divergence/sectors.hpp"

namespace sprintnn::divergence {

int add_turns(std::span<const unsigned> words, unsigned slice_words, std::span<int> by_slice) {
  std::array<unsigned, kWarpLanes> storage{};
  const std::span banks = std::span(storage).first(words.size());
  std::ranges::transform(words, banks.begin(), [&](unsigned word) {
    return word / slice_words * kSharedBanks + word % slice_words % kSharedBanks;
  });
  std::ranges::sort(banks);
  int turns = 0;
  int longest = 0;
  int run = 0;
  for (std::size_t i = 0; i < banks.size(); ++i) {
    if (i > 0 && banks[i] / kSharedBanks != banks[i - 1] / kSharedBanks) longest = 0;
    run = i > 0 && banks[i] == banks[i - 1] ? run + 1 : 1;
    if (run <= longest) continue;
    longest = run;
    ++turns;
    ++by_slice[banks[i] / kSharedBanks];
  }
  return turns;
}

}  // namespace sprintnn::divergence
