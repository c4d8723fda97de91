// Which instantiations of kernels/tiled/tiled.cuh a plan needs. Pure host code.
#pragma once

#include <map>
#include <optional>

#include "backend/cuda/paths/conv/chain.hpp"
#include "backend/cuda/paths/source_text.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cuda::tiled {

constexpr const char* kWriteJob = "tiled::write_job";

Machine machine_for(const GpuProperties& gpu, Precision precision);

/// Whether `Routines` has one for the kernel.
bool has_routine(const Kernel& kernel);

/// The routines of a plan's kernels that are in no chain.
class Routines {
 public:
  Routines(const Plan& plan, Precision precision, const GpuProperties& gpu);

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

/// A plan's fused chains, by group. Only one from `conv::plan_chains` has any.
using Chains = std::map<int, conv::Chain>;

/// Empty if a chain does not fit in shared memory.
std::optional<Chains> lay_out_chains(const Plan& plan, Precision precision, const GpuProperties& gpu);

Source source_for(const Plan& plan, const Chains& chains, Precision precision, const GpuProperties& gpu);

}  // namespace sprintnn::cuda::tiled
