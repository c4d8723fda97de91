// How far each member's training has come, in the form in which checkpoints hold it and ranks exchange it.
#pragma once

#include <map>

#include "formats/model/safetensors.hpp"
#include "train/member.hpp"

namespace sprintnn {

/// By `MemberJob::id`.
using MemberStates = std::map<int, MemberState>;

void store_states(const MemberStates& states, Safetensors& file);

/// Of the tensors that `store_states` adds.
std::size_t stored_bytes(const MemberStates& states);

/// Throws `DataError`, naming `source`, for a state that fits none of the jobs.
MemberStates restore_states(const Safetensors& file, const JobList& jobs, const TrainingData& data,
                            const std::string& source);

}  // namespace sprintnn
