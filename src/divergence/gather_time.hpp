// Microseconds for gathering and moving rows. The coefficients are round figures that agree with
// bench/mappings.cpp on an H100.
#pragma once

#include "divergence/mapping.hpp"

namespace sprintnn::divergence {

/// What a step spends on requesting `sectors`, whichever cache serves them.
double request_time(double sectors, const Usage& usage);

/// What a step waits for DRAM while it gathers `rows` scattered rows, or a batch of consecutive ones.
double scattered_time(std::span<const RowLayout> arrays, double rows, const Usage& usage);
double consecutive_time(std::span<const RowLayout> arrays, const Usage& usage);

/// Writing the records of all the site's rows, and those of one shuffled batch.
double copy_time(const GatherSite& site);
double repack_time(const GatherSite& site, const Usage& usage);

}  // namespace sprintnn::divergence
