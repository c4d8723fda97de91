#pragma once

#include <string>

#include "divergence/mapping.hpp"
#include "divergence/profile.hpp"

namespace sprintnn::divergence {

/// For the pattern that wastes most at a site of a trace; empty if it wastes nothing.
std::string remedy_for(const Site& site);

std::string remedy_for(const MappingChoice& choice);

}  // namespace sprintnn::divergence
