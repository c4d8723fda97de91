// Which instantiation of the ensemble kernel a launch needs. Pure host code.
#pragma once

#include "backend/cuda/paths/ensemble/layout.hpp"

namespace sprintnn::cuda::ensemble {

constexpr const char* kListKernel = "sprintnn::cuda::ensemble::list_member_rows";
constexpr const char* kSortKernel = "sprintnn::cuda::ensemble::sort_member_uses";
constexpr const char* kTrainKernel = "ensemble::train_members<Config>";
constexpr const char* kPredictKernel = "ensemble::predict_members<Config>";

/// The two are apart so that they can compile side by side.
struct Kernels {
  Source training;
  Source prediction;
};

/// Those for each of `kRowTileChoices` are compiled ahead of time. They cover the default settings for
/// tables.
Kernels standard_kernels(int row_tiles);

/// Kernels for the members' one network, if `steps` are enough to repay that. Otherwise the standard kernels,
/// or if those are not enough, kernels for just the members' repertoire.
Kernels kernels_for(const Layout& layout, Index steps);

Source lists_source();

}  // namespace sprintnn::cuda::ensemble
