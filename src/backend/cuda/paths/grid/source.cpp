#include "backend/cuda/paths/grid/source.hpp"

#include <utility>

#include "backend/cuda/paths/source_text.hpp"

namespace sprintnn::cuda::grid {

std::string kernel_name(const char* routine) { return fmt::format("grid::{}<GridConfig>", routine); }

std::string update_kernel_name(Optimizer optimizer) {
  return fmt::format("grid::update<GridConfig, {}, {}>", formula_type(optimizer), optimizer == kGradientOnly);
}

Source source_for(const GridShape& shape, const Passes& passes) {
  SourceText text("grid");
  text.line("struct GridConfig {{\n  static constexpr int kAxes = {}, kLevels = {}, kFeatures = {};",
            shape.axes, shape.level_count(), shape.features);
  text.line("  static constexpr bool kSmooth = {};\n}};", shape.smooth);
  std::vector kernels{kernel_name("encode")};
  if (passes.to_points) kernels.push_back(kernel_name("return_to_points"));
  if (passes.optimizer) {
    kernels.insert(kernels.end(), {kernel_name("sort_by_level"), kernel_name("sum_in_owners"),
                                   kernel_name("sum_by_atomics"), update_kernel_name(*passes.optimizer)});
  }
  return {std::move(text.text), std::move(kernels)};
}

}  // namespace sprintnn::cuda::grid
