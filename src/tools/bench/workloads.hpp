// The standard workloads; bench/peers/workloads.py has the same for the peers.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/network.hpp"

namespace sprintnn::bench {

/// The optimiser is Adam.
struct Workload {
  std::string name;
  Network network;
  Index batch = 0;
  bool classify = false;  ///< Softmax cross-entropy, or else squared error.
  Index rows = 0;         ///< Held on the device.
  Index steps = 0;        ///< In one timed block.
  Index prediction_batch = batch;
  int members = 1;  ///< Independent networks, all of which take part in a step.
};

std::span<const Workload> standard_workloads();

/// Any network, with enough rows and steps to time it.
Workload make_workload(std::string name, Network network, Index batch, bool classify);

/// A standard workload, or a classifier of any shape spelt as widths and batch: "64-200-200-10@1000". An
/// ending such as "-x128" gives its members.
Workload find_workload(std::string_view name);

}  // namespace sprintnn::bench
