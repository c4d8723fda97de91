// Keeps a few extreme values from deciding how a regression's targets are scaled, and tells of them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/scaling.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

/// The median, and the standard deviation of a normal distribution with the same quartiles.
Spread robust_spread(std::span<const double> values);

/// A warning for each target with a value that lies far from all the others, as a code such as 99999999 does.
std::vector<std::string> warnings_of_outliers(const Table& table, Loss loss);

}  // namespace sprintnn
