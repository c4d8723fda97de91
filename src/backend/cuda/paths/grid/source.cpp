#include "backend/cuda/paths/grid/source.hpp"

#include <utility>

#include "backend/cuda/paths/source_text.hpp"

namespace sprintnn::cuda::grid {

std::string kernel_name(const char* routine) { return fmt::format("grid::{}<GridConfig>", routine); }

std::string update_kernel_name(Optimizer optimizer) {
  return fmt::format("grid::update<GridConfig, {}, {}>", formula_type(optimizer), optimizer == kGradientOnly);
}

Source source_for(const GridShape& shape, Precision precision, const Passes& passes) {
  const bool rounds = precision == Precision::bf16;
  SourceText text("grid");
  text.line("struct GridConfig {{\n  using Number = {};", rounds ? "grid::Bfloat16" : "float");
  text.line("  static constexpr int kAxes = {}, kLevels = {}, kFeatures = {};", shape.axes,
            shape.level_count(), shape.features);
  text.line("  static constexpr bool kSmooth = {}, kInPairs = {}, kGathers = {};\n}};", shape.smooth,
            passes.in_pairs, passes.go_back());
  std::vector kernels{kernel_name("look_up_on_chip"), kernel_name("look_up_in_place")};
  if (rounds) kernels.push_back(kernel_name("round_table"));
  if (passes.go_back()) kernels.push_back(kernel_name("gather"));
  if (passes.go_back() && !passes.in_pairs) kernels.push_back(kernel_name("split_into_pairs"));
  if (passes.to_points) kernels.push_back(kernel_name("return_to_points"));
  if (passes.optimizer) {
    kernels.insert(kernels.end(), {kernel_name("sum_in_owners"), kernel_name("sum_by_atomics"),
                                   update_kernel_name(*passes.optimizer)});
  }
  return {std::move(text.text), std::move(kernels)};
}

}  // namespace sprintnn::cuda::grid
