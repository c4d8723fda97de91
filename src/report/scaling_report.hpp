#pragma once

#include "bench/scaling_sweep.hpp"
#include "report/sweep_page.hpp"

namespace sprintnn::report {

/// A speed-up is blank until its baseline has run.
SweepTable scaling_table(const bench::ScalingResults& results);

SweepPage scaling_page(const bench::ScalingSweep& sweep, const bench::ScalingResults& results);

}  // namespace sprintnn::report
