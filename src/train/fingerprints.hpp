// Checksums of everything that decides the members' weights. Checkpoints hold them, so they must not change.
#pragma once

#include <string>

#include "train/member.hpp"

namespace sprintnn {

std::string data_fingerprint(const TrainingData& data);
std::string settings_fingerprint(const TrainingData& data, const JobList& jobs);

}  // namespace sprintnn
