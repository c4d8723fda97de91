#include "backend/cuda/tangent/rule_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <type_traits>
#include <utility>

namespace sprintnn::cuda::tangents {
namespace {

std::string finish_kernel(bool in_float64) {
  return fmt::format("sprintnn::cuda::tangents::finish_gradient<{}>", in_float64 ? "double" : "float");
}

/// Two on each multiprocessor, and fewer where their parts of the gradient would take too much memory.
Index most_blocks(const GpuProperties& gpu, const ParameterLayout& layout) {
  constexpr Index kMostPartValues = Index{1} << 27U;
  return std::clamp<Index>(kMostPartValues / (std::ssize(layout.learned) + 1), 1,
                           Index{2} * gpu.multiprocessors);
}

}  // namespace

Source finish_source(bool in_float64) {
  return {"#include \"backend/cuda/kernels/tangent/finish.cuh\"\n",
          {finish_kernel(in_float64), kLayOutParameters}};
}

template <class Real>
RuleKernels<Real>::RuleKernels(const Gpu& gpu, const ParameterLayout& layout,
                               std::span<const ResidualRule* const> rules, bool starts_early)
    : gpu_(gpu), layout_(layout), starts_early_(starts_early) {
  constexpr bool kInFloat64 = std::is_same_v<Real, double>;
  for (const ResidualRule* const rule : rules) {
    compiled_[rule] = std::async(std::launch::async, [&gpu, &layout, rule] {
      RuleSource generated = source_for(*rule, layout, kInFloat64, gpu.properties());
      Module module(gpu, generated.source);
      return Compiled{std::move(generated), std::move(module)};
    });
  }
  common_ = std::async(std::launch::async, [&gpu] { return Module(gpu, finish_source(kInFloat64)); });
  // A spare value keeps the pointer from being null, which would mean that no gradient is wanted.
  parts_.reserve((most_blocks(gpu.properties(), layout) * layout.learned.size() + 1) * sizeof(Real));
}

template <class Real>
void RuleKernels<Real>::run(const ResidualRule& rule, Arguments<Real> arguments, bool sums) {
  if (arguments.count == 0) return;
  const auto& [generated, module] = compiled_.at(&rule).get();
  const Index most = std::min(most_blocks(gpu_.properties(), layout_),
                              Index{generated.blocks} * gpu_.properties().multiprocessors);
  // No more blocks than the same number of turns needs, since each has a part to add up.
  const Index tiles = ceil_div(arguments.count, generated.points);
  const Index blocks = ceil_div(tiles, ceil_div(tiles, most));
  arguments.scratch =
      scratch_.try_emplace(&rule, gpu_, most * generated.scratch_bytes).first->second.template as<Real>();
  if (sums) {
    arguments.parts = parts_.as<Real>();
    arguments.table_sums = table_sums_.as<ExactSum>();
    used_parts_ = std::max(used_parts_, static_cast<int>(blocks));
  }
  gpu_.launch(module[generated.source.kernels.front()],
              {.blocks = blocks,
               .threads = kThreads,
               .shared_bytes = generated.shared_bytes,
               .starts_early = starts_early_},
              arguments);
}

template <class Real>
void RuleKernels<Real>::finish(Finish<Real> finish) {
  static const std::string name = finish_kernel(std::is_same_v<Real, double>);
  finish.parts = parts_.as<Real>();
  finish.part_count = std::exchange(used_parts_, 0);
  finish.count = static_cast<int>(layout_.learned.size());
  finish.table_sums = table_sums_.as<ExactSum>();
  finish.table_count = layout_.learned_table_values;
  const Index blocks = ceil_div(finish.count, kSummedAtOnce) + ceil_div(finish.table_count, kThreads);
  if (blocks == 0) return;
  gpu_.launch(common()[name],
              {.blocks = blocks,
               .threads = kThreads,
               .shared_bytes = kThreads * sizeof(Real),
               .starts_early = starts_early_},
              finish);
}

template class RuleKernels<float>;
template class RuleKernels<double>;

}  // namespace sprintnn::cuda::tangents
