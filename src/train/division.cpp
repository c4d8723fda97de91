#include "train/division.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace sprintnn {

std::vector<int> deal_jobs(std::span<const MemberJob> jobs, int ranks) {
  std::vector<std::size_t> order(jobs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t job) { return jobs[job].multiply_adds(); });
  std::vector<double> loads(ranks);
  std::vector<int> owners(jobs.size());
  for (const std::size_t job : order) {
    owners[job] = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[owners[job]] += jobs[job].multiply_adds();
  }
  return owners;
}

std::string describe_data_parallel(const Network& network, Index batch, int ranks) {
  // The cost model of docs/scaling.md, for one core a rank.
  constexpr double kMultiplyAddsPerSecond = 4e10;
  constexpr double kSecondsPerParameter = 2e-9;
  constexpr double kSecondsPerSum = 1e-5;
  constexpr double kLeastEfficiency = 0.6;
  const double compute = 3 * static_cast<double>(batch) * network.multiply_adds() / kMultiplyAddsPerSecond;
  const double exchange =
      kSecondsPerParameter * static_cast<double>(network.table_start(0)) + kSecondsPerSum * network.depth();
  const double gain = compute / (compute / ranks + exchange);
  std::string text =
      fmt::format("Each of {} ranks takes a part of every batch, and they sum their gradients", ranks);
  if (gain < kLeastEfficiency * ranks) {
    text += fmt::format(
        ". This network is too small to gain much (about {:.1f} times one rank's speed); raise --batch, or "
        "use the ranks for --members or a search",
        gain);
  }
  return text;
}

}  // namespace sprintnn
