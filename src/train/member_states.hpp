// How far each member's training has come, in the form in which checkpoints hold it and ranks exchange it.
#pragma once

#include <map>
#include <span>

#include "formats/model/safetensors.hpp"
#include "train/member.hpp"

namespace sprintnn {

/// By `MemberJob::id`.
using MemberStates = std::map<int, MemberState>;

void store_states(const MemberStates& states, Safetensors& file);

/// Of the tensors that `store_states` adds.
std::size_t stored_bytes(const MemberStates& states);

/// `jobs` are in the order of their ids. Throws `DataError`, naming `source`, for a state that fits none.
MemberStates restore_states(const Safetensors& file, std::span<const MemberJob> jobs,
                            const TrainingData& data, const std::string& source);

}  // namespace sprintnn
