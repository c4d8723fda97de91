#include "train/division.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backend/cuda/runtime/transport.hpp"
#include "core/text.hpp"
#include "train/table_sharding.hpp"

namespace sprintnn {
namespace {

/// A shared step takes its products, of which each rank has a part, and then a time for each parameter and
/// for each layer. These are for ranks on one machine, and the figures between GPUs are assumed.
struct SharingCosts {
  double multiply_adds_per_second;
  double seconds_per_parameter;
  double seconds_per_layer;
};

constexpr SharingCosts kCoreCosts{4e10, 2e-9, 1e-5};
constexpr SharingCosts kNcclCosts{9e13, 8 / 300e9, 2e-5};
constexpr SharingCosts kStagedCosts{9e13, 2e-9, 5e-5};
constexpr double kBf16Gain = 6;

}  // namespace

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

std::string describe_data_parallel(const Network& network, Index batch, const ChosenDevice& device) {
  constexpr double kLeastEfficiency = 0.6;
  const int ranks = device.ranks->size;
  std::string text = fmt::format("Each of {} takes a part of every batch, and they sum their gradients",
                                 count_of(ranks, "rank"));
  SharingCosts costs = kCoreCosts;
  bool takes_turns = false;
  if (device.kind == ChosenDevice::Kind::cuda) {
    const std::string obstacle = cuda::obstacle_to_nccl(*device.ranks, device.ordinal);
    text += obstacle.empty() ? " with NCCL" : fmt::format(" with MPI through host memory ({})", obstacle);
    costs = obstacle.empty() ? kNcclCosts : kStagedCosts;
    if (device.precision == Precision::fp32) costs.multiply_adds_per_second /= kBf16Gain;
    takes_turns = cuda::ranks_share_a_gpu(*device.ranks, device.ordinal);
  }
  if (takes_turns) return text + ". They take turns on that GPU, so one rank for each GPU would be faster";
  const double compute =
      3 * static_cast<double>(batch) * network.multiply_adds() / costs.multiply_adds_per_second;
  const double exchange = costs.seconds_per_parameter * static_cast<double>(network.first_table()) +
                          costs.seconds_per_layer * network.depth();
  const double gain = compute / (compute / ranks + exchange);
  if (ranks > 1 && gain < kLeastEfficiency * ranks) {
    text += fmt::format(
        ". This network is too small to gain much (about {:.1f} times one rank's speed); raise --batch, or "
        "use the ranks for --members or a search",
        gain);
  }
  return text;
}

void divide_among_ranks(const TrainingData& data, const MemberJob& job, const TrainOptions& options,
                        ChosenDevice& device) {
  if (joined_ranks() == nullptr) return;
  const std::string note =
      device.ranks != nullptr
          ? describe_data_parallel(job.network, job.training.batch, device)
          : fmt::format("Each of {} trains some of the networks; the progress is rank 0's",
                        count_of(joined_ranks()->size, "rank"));
  if (options.on_note) options.on_note(note);
  device.shards = shard_tables(data, job, device, options.on_note);
}

void report_traffic(const ChosenDevice& device, const TrainOptions& options) {
  if (!device.shards || !options.on_note) return;
  for (const ShardedTable& table : device.shards->tables) options.on_note(describe_traffic(table));
}

}  // namespace sprintnn
