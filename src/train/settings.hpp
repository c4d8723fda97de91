// From a user's options to members' jobs.
#pragma once

#include "sprintnn/train.hpp"
#include "train/member.hpp"

namespace sprintnn {

/// Throws `OptionError` for an option that is wrong whatever the data.
void check_options(const TrainOptions& options);
void check_options(const SearchOptions& options);

Task choose_task(const TrainOptions& options, const Table& table);

/// The job of the `member`th network, from 0. `settings` come from `recipes.hpp`, and leave nothing unset.
MemberJob make_job(const TrainingData& data, const TrainOptions& settings, const RowSplit& rows, int member);

/// The job that `train` would start with.
MemberJob first_job(const TrainingData& data, const TrainOptions& options);

/// That of `options.network`, for the data's inputs and outputs.
Network spelt_network(const TrainOptions& options, const TrainingData& data);

}  // namespace sprintnn
