// How a training is divided among several ranks.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "train/member.hpp"

namespace sprintnn {

/// The rank that runs each job. The longest go first, each to the rank with least to do.
std::vector<int> deal_jobs(std::span<const MemberJob> jobs, int ranks);

/// Says that each of the device's ranks takes a part of every batch, and warns if that will gain little. All
/// must call it together.
std::string describe_data_parallel(const Network& network, Index batch, const ChosenDevice& device);

/// Tells `options.on_note` how the work is divided, if there are ranks. If they share `job`'s batches, this
/// also gives the device its shards.
void divide_among_ranks(const TrainingData& data, const MemberJob& job, const TrainOptions& options,
                        ChosenDevice& device);

/// Tells `options.on_note` how the exchange buffers of the device's shards fared.
void report_traffic(const ChosenDevice& device, const TrainOptions& options);

/// The first of `count` ranks, without the others: enough to make its plan, which is never run.
class PlannedRanks final : public Ranks {
 public:
  explicit PlannedRanks(int count) { size = count; }
  void start_sum(std::span<float> /*values*/) override {}
  void finish_sum(std::span<float> /*values*/) override {}
  std::vector<std::string> gather(std::string_view bytes) override { return {std::string(bytes)}; }
  void exchange(std::span<const Parcel> /*parcels*/) override { refuse(); }
  void abort(int /*status*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw std::logic_error("a plan for several ranks was run"); }
};

}  // namespace sprintnn
