#pragma once

#include "tools/bench/scaling_sweep.hpp"
#include "tools/report/sweep_page.hpp"

namespace sprintnn::report {

SweepPage scaling_page(const bench::ScalingSweep& sweep, const bench::ScalingResults& results);

}  // namespace sprintnn::report
