// How a training is divided among several ranks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "train/member.hpp"

namespace sprintnn {

/// The rank that runs each job. The longest go first, each to the rank with least to do.
std::vector<int> deal_jobs(std::span<const MemberJob> jobs, int ranks);

/// Says that each rank takes a part of every batch, and warns if that will gain little.
std::string describe_data_parallel(const Network& network, Index batch, int ranks);

}  // namespace sprintnn
