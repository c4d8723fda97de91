// Times a classifier of 64 inputs, two hidden layers and 10 outputs, as its width and its batch grow.
#pragma once

#include <array>

#include "core/arithmetic.hpp"
#include "tools/bench/sweep.hpp"

namespace sprintnn::bench {

/// The batch while the width grows, and the width while the batch does.
constexpr int kUsualBatch = 256;
constexpr int kUsualWidth = 256;
inline constexpr std::array kScalingJobs{"train", "predict"};

struct ScalingSweep {
  std::vector<int> widths{32, 64, 128, 256, 512, 1024, 2048};
  std::vector<int> batches{16, 64, 256, 1024, 4096, 16384};
  int threads = 1;
  /// A point whose training step is expected to take longer, in seconds, is extrapolated.
  double budget = 0.25;
};

struct ScalingTiming {
  std::string job;
  std::string implementation;  ///< reference, cpu, cuda-fp32 or cuda-bf16.
  int width = 0;
  int batch = 0;
  double seconds = 0;  ///< For one step, or one call.
  double multiply_adds = 0;
  /// From the implementation's largest measured point, in proportion to the multiply-adds.
  bool extrapolated = false;

  [[nodiscard]] double gigaflops() const { return 2e-9 * multiply_adds / seconds; }
};

using ScalingResults = SweepResults<ScalingTiming>;

void sweep_scaling(const ScalingSweep& sweep, ScalingResults& results);

}  // namespace sprintnn::bench
