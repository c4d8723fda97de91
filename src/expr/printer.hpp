// Prints a program as statements that C and CUDA both take. They hold only numbers and our own names.
#pragma once

#include <functional>
#include <string>

#include "expr/program.hpp"

namespace sprintnn::expr {

struct Printed {
  /// They define constants whose names start with `e`, and so need a scope of their own.
  std::string statements;
  std::vector<std::string> results;
};

/// `variable` gives the text of each variable that the program names.
Printed print(const Program& program, bool in_float64, const std::function<std::string(int)>& variable);

}  // namespace sprintnn::expr
