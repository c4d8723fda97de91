// One step as kernels that declare which tiles they read and write. The planner looks at the declarations
// alone; only back ends look at a kernel's operation.
#pragma once

#include <string>
#include <vector>

#include "core/map_shape.hpp"
#include "step/operations.hpp"
#include "step/shapes.hpp"

namespace sprintnn {

struct Tensor {
  std::string name;
  Index rows = 0;
  Index columns = 0;
  /// A matrix for each part of a sum.
  int planes = 1;
  /// It outlives the step, as weights do. Any other tensor is written by one kernel, before it is read.
  bool persistent = false;
  /// Its readers could as well work it out, element by element, from this tensor.
  TensorId derivable_from = kNoTensor;
  /// Set if each row is feature maps. A device lays these out as it likes, so tasks read whole rows of them.
  MapShape maps = {};
};

/// A kernel's work is a box of tiles: its result's rows and columns, and the depth of its sums.
enum class Axis { rows, columns, depth, all };

/// A task touches the part of a tensor that its own range along these axes selects.
struct Access {
  TensorId tensor = kNoTensor;
  Axis rows = Axis::rows;
  Axis columns = Axis::columns;
  Axis planes = Axis::all;
  /// The task may touch any of that part, but moves only one tile for each of its tiles of the batch.
  bool scattered = false;
};

enum class Domain {
  rows,    ///< The result's rows are the batch's.
  patches  ///< The batch, if it matters, is the depth.
};

using KernelId = int;

struct Kernel {
  std::string name;
  Operation operation;
  Domain domain = Domain::rows;
  Index rows = 0;
  Index columns = 0;
  /// Multiply-adds for each element of the result.
  Index depth = 1;
  /// A task must take every column of its rows.
  bool whole_rows = false;
  /// The depth is cut into exactly this many parts.
  int depth_parts = 1;
  /// The product is taken this many times over, as a convolution's gradient is for each position.
  Index repeats = 1;
  /// If not 0, the device has chosen the number of tasks, and the planner does not. A row kernel is cut into
  /// at most this many, first by rows and then by columns. Any other is cut into the largest patches that
  /// give at least this many.
  int shares = 0;
  std::vector<Access> reads = {};
  /// Together, a kernel's tasks write each of these once and whole.
  std::vector<Access> writes = {};

  /// Other than to look rows up in it, as the gather does in an embedding's table.
  [[nodiscard]] bool reads_a_tensor() const {
    return !reads.empty() && !std::holds_alternative<op::GatherInputs>(operation);
  }

  [[nodiscard]] double multiply_adds() const {
    return static_cast<double>(rows) * static_cast<double>(columns) * static_cast<double>(depth * repeats);
  }
};

/// Running the kernels one after another, in this order, defines the step's result.
struct KernelGraph {
  std::vector<Tensor> tensors;
  std::vector<Kernel> kernels;
  Shapes shapes = {};

  [[nodiscard]] Index batch() const { return kernels.front().rows; }
};

}  // namespace sprintnn
