// The tangent kernels of some rules of one network, in one precision, with the sums of their gradient.
#pragma once

#include <future>
#include <map>

#include "backend/cuda/kernels/tangent/arguments.hpp"
#include "backend/cuda/tangent/source.hpp"

namespace sprintnn::cuda::tangents {

constexpr const char* kLayOutParameters = "sprintnn::cuda::tangents::lay_out_parameters";

/// The kernels that are the same for every rule.
Source finish_source(bool in_float64);

template <class Real>
class RuleKernels {
 public:
  /// It starts compiling them side by side. The layout and the rules must outlive it.
  RuleKernels(const Gpu& gpu, const ParameterLayout& layout, std::span<const ResidualRule* const> rules,
              bool starts_early);

  /// With `sums`, it adds to the gradient that `finish` takes. It fills in the arguments' memory for that.
  void run(const ResidualRule& rule, Arguments<Real> arguments, bool sums);
  /// It fills in where the gradient lies.
  void finish(Finish<Real> finish);

  [[nodiscard]] const Module& common() const { return common_.get(); }

 private:
  struct Compiled {
    RuleSource generated;
    Module module;
  };

  const Gpu& gpu_;
  const ParameterLayout& layout_;
  bool starts_early_;
  std::shared_future<Module> common_;
  std::map<const ResidualRule*, std::shared_future<Compiled>> compiled_;
  /// None of these ever moves, since a captured graph may refer to it.
  Buffer parts_{gpu_};
  Buffer table_sums_{gpu_, layout_.learned_table_values * sizeof(ExactSum)};
  std::map<const ResidualRule*, Buffer> scratch_;
  int used_parts_ = 0;
};

}  // namespace sprintnn::cuda::tangents
