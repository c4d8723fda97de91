#pragma once

#include <fmt/format.h>

#include <bit>
#include <string>
#include <string_view>

#include "backend/cuda/kernels/warp_cover.hpp"
#include "backend/cuda/paths/user_formulas.hpp"
#include "core/names.hpp"
#include "step/operations.hpp"

namespace sprintnn::cuda {

/// The generated lines of one path, which start by including its header.
class SourceText {
 public:
  SourceText() = default;
  explicit SourceText(std::string_view path) { include(path); }

  void include(std::string_view path) {
    line("#include \"backend/cuda/kernels/{0}/{0}.cuh\"\nusing namespace sprintnn::cuda;", path);
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  std::string text;
};

/// The device's type for an optimiser or a function of two values.
template <class Enum>
std::string formula_type(Enum option) {
  return "formula::" + formula_name(name_of(option));
}

/// The device's type for a function of one value, whose struct is in the namespace `space`. Its arguments go
/// as their bits, since they may be infinite.
inline std::string formula_type(const UnaryFunction& function, std::string_view space = "formula") {
  if (function.user) return type_of(*function.user);
  if (function.argument_count() == 0) return fmt::format("{}::{}", space, function.formula());
  return fmt::format("WithArguments<{}::{}, {:#x}U, {:#x}U>", space, function.formula(),
                     std::bit_cast<unsigned>(function.arguments[0]),
                     std::bit_cast<unsigned>(function.arguments[1]));
}

inline std::string formula_type(const LossFunction& loss) {
  if (loss.user) return type_of(*loss.user);
  std::string type = "LossByColumn<" + formula_type(loss.kind);
  for (const double argument : loss.arguments)
    type += fmt::format(", {:#x}U", std::bit_cast<unsigned>(static_cast<float>(argument)));
  return type + ">";
}

inline std::string grid_type(const WarpCover& cover) {
  return fmt::format("WarpGrid<{}, {}, {}>", cover.warps_down, cover.down, cover.across);
}

/// A run of `op::CopyColumns`, as a template's argument.
inline std::string column_run_type(const op::ColumnRun& run) {
  return fmt::format("ColumnRun<{}, {}, {}>", run.from, run.to, run.count);
}

}  // namespace sprintnn::cuda
