// One step as kernels that declare what they read and write. The planner looks at the declarations alone;
// only back ends look at a kernel's operation.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/arithmetic.hpp"
#include "graph/operations.hpp"

namespace sprintnn {

struct Tensor {
  std::string name;
  Index rows = 0;
  Index columns = 0;
  /// It outlives the step, as weights do.
  bool persistent = false;
};

/// What a kernel's tasks divide between them.
enum class Domain {
  rows,    ///< The batch's rows; a task computes every column of its rows.
  patches  ///< Both dimensions of the result.
};

/// The part of a tensor that one task of a kernel touches.
enum class Reach {
  own,  ///< The task's own rows or patch.
  all   ///< Parts that belong to other tasks too.
};

struct Access {
  TensorId tensor = kNoTensor;
  Reach reach = Reach::own;
};

using KernelId = int;

struct Kernel {
  std::string name;
  Operation operation;
  Domain domain = Domain::rows;
  /// The extent of the result.
  Index rows = 0;
  Index columns = 0;
  /// Multiply-adds for each element of the result.
  Index depth = 0;
  std::vector<Access> reads;
  /// A task writes only its own part.
  std::vector<TensorId> writes;

  [[nodiscard]] double multiply_adds() const {
    return static_cast<double>(rows) * static_cast<double>(columns) * static_cast<double>(depth);
  }
};

/// Running the kernels one after another, in this order, defines the step's result.
struct KernelGraph {
  std::vector<Tensor> tensors;
  std::vector<Kernel> kernels;
};

}  // namespace sprintnn
