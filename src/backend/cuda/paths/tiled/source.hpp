// Which instantiations of kernels/tiled/tiled.cuh a plan needs. Pure host code.
#pragma once

#include <map>

#include "backend/cuda/paths/conv/chain.hpp"
#include "backend/cuda/paths/source_text.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cuda::tiled {

Machine machine_for(const GpuProperties& gpu, Precision precision);

/// Enough parts of the batch that even the largest layer's gradient occupies every multiprocessor.
int gradient_parts(const GpuProperties& gpu, Index largest_layer_tiles, Index batch);

/// The routines of a plan's kernels that are in no chain.
class Routines {
 public:
  Routines(const Plan& plan, const Network& network, Precision precision, int shared_bytes);

  /// Adds the lines and the kernel names to a source that includes our header.
  void write(SourceText& text, std::vector<std::string>& kernels) const;

  [[nodiscard]] int index_of(KernelId kernel) const { return indices_[kernel]; }
  /// A persistent kernel has every routine, and otherwise each has a kernel of its own.
  [[nodiscard]] std::string kernel_name(KernelId kernel) const;
  [[nodiscard]] Grid grid(const Plan& plan, const Group& group) const;

 private:
  Precision precision_;
  bool persistent_;
  int slots_;
  std::vector<std::string> types_;
  std::vector<int> indices_;
};

/// The fused chains of a plan of `conv::plan_chains`, by group; empty if one does not fit.
using Chains = std::map<int, conv::Chain>;
Chains lay_out_chains(const Plan& plan, const Network& network, Precision precision,
                      const GpuProperties& gpu);

Source source_for(const Plan& plan, const Chains& chains, const Network& network, Precision precision,
                  const GpuProperties& gpu);

}  // namespace sprintnn::cuda::tiled
