#pragma once

#include <memory>
#include <vector>

#include "backend/devices.hpp"
#include "bench/workloads.hpp"

namespace sprintnn::bench {

struct NetworkTimes {
  double train_microseconds = 0;  ///< For one step: shuffled gather, forward, loss, backward and Adam.
  double infer_microseconds = 0;  ///< For one call on one batch.
};

/// Medians of five blocks after a warm-up, on random data that is already on the device. Throws unless the
/// outputs agree with the reference and training lowers the loss.
NetworkTimes time_network(const Workload& workload, const ChosenDevice& device);

}  // namespace sprintnn::bench
