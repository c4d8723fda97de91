#pragma once

#include <span>

#include "sprintnn/options.hpp"

namespace sprintnn {

/// Sets each figure, and each of the baseline's, to its mean over the targets. The RMSE is pooled by its
/// square. The AUC and the average precision pass over the targets that lack them; any other figure needs
/// all.
void set_mean_figures(std::span<const Metrics> targets, Metrics& mean);

}  // namespace sprintnn
