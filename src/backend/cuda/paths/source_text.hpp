#pragma once

#include <fmt/format.h>

#include <string>

#include "core/names.hpp"
#include "expr/functions.hpp"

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

/// The device's type for an activation, a loss or an optimiser.
template <class Enum>
std::string formula_type(Enum option) {
  return "formula::" + formula_name(name_of(option));
}

inline std::string formula_type(const UnaryFunction& function) {
  return fmt::format("formula::{}", function.formula());
}

}  // namespace sprintnn::cuda
