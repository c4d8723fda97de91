// A network memorises the embedding of a rare category. A blend gives such a column a frozen table instead,
// with each category's count and its effect on the target.
//
// A row must not see its own target there. So for training, the rows are dealt into inner folds, and each
// category gets a row of the table for each fold, made without that fold. One more row is made from all the
// folds, and is the one that the model keeps. The engines see nothing but a longer table.
#pragma once

#include <span>

#include "train/member.hpp"

namespace sprintnn {

/// The width of such a table.
int statistics_width(const TrainingData& data);

/// The same rows, whose codes also tell their inner folds. It is `data` itself if no column needs that.
TrainingData with_inner_folds(TrainingData data);

/// Writes those tables, from the member's own training rows alone.
void fill_statistics(const TrainingData& data, const MemberJob& job, std::span<float> parameters);

/// The member that was trained on `data`, for rows with plain codes.
Member without_inner_folds(const TrainingData& data, const Member& member);

}  // namespace sprintnn
