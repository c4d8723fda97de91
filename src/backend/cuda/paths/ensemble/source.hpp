#pragma once

#include "backend/cuda/paths/ensemble/layout.hpp"

namespace sprintnn::cuda::ensemble {

constexpr const char* kListKernel = "ensemble::list_member_rows";
constexpr const char* kTrainKernel = "ensemble::train_members<Config>";
constexpr const char* kPredictKernel = "ensemble::predict_members<Config>";

/// Unless some member `drops`, the code for dropout is left out. The shares themselves are each member's
/// data.
Source source_for(const Layout& layout, bool drops);

}  // namespace sprintnn::cuda::ensemble
