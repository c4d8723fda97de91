// The tangent pass: a network whose values each carry some of their derivatives by the inputs. A value and
// each of those derivatives is a *stream*. A linear step treats the streams as more rows, and the rules of
// the other steps come from differentiating their formulas.
#pragma once

#include <variant>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/grid_shape.hpp"
#include "expr/program.hpp"

namespace sprintnn {

class Network;

/// The inputs that it is taken by, in rising order: {0, 0} is twice by the first. Empty for the value itself.
/// The number after the last input's stands for a direction, which each row gives after its inputs.
using Derivative = std::vector<int>;

namespace tangent {

/// The variables of the forward program are the streams of each operand in turn. The backward one has the
/// gradients by the result's streams after those, and gives the gradients by the operands'. Those
/// are 0 for an operand that does not learn.
struct Pointwise {
  expr::Program forward;
  expr::Program backward;
};

/// A place in the flat parameter vector, and in the list of the parameters that learn, if they do.
struct Place {
  static constexpr Index kFrozen = -1;

  Index offset = 0;
  Index learned = kFrozen;
};

/// The biases go to the values alone.
struct Dense {
  Place weights;
  Place biases;
};

/// Parameters that lie `stride` apart, in every row.
struct Constant {
  Place place;
  int stride = 1;
};

/// Numbers in every row.
struct Literal {
  std::vector<double> values;
};

/// Each column is the operand's column that `sources` names.
struct Repeat {
  std::vector<int> sources;
};

/// The entries of a hash grid at one corner of the cells. It has an operand for each axis, which gives the
/// cells' lower coordinates.
struct Lookup {
  GridShape grid;
  Place table;
  int corner = 0;

  /// In the table.
  [[nodiscard]] Index place(int column, const double* lower) const {
    return Index{grid.levels[column / grid.features].corner_entry(lower, grid.axes, corner)} * grid.features +
           column % grid.features;
  }
};

/// Lays its operands side by side, and takes the step's width from column `first` on.
struct Columns {
  int first = 0;
};

/// Puts a row's mean in each of its columns.
struct Mean {};

struct Step {
  std::variant<Constant, Literal, Dense, Pointwise, Columns, Repeat, Mean, Lookup> op;
  std::vector<int> operands;
  int width = 0;
  /// Whether it depends on a parameter that learns, or else on inputs whose gradient is wanted.
  bool learns = false;
  /// Whether its derivatives are all 0, so that it has no stream but the value. Only `Pointwise` and `Lookup`
  /// read such a step.
  bool is_flat = false;
};

}  // namespace tangent

/// Consecutive places of the flat vector.
struct ParameterRun {
  Index offset = 0;
  Index count = 0;
};

struct TangentGraph {
  /// Throws `OptionError` for a layer that has no such derivatives. A graph `for_autograd` also goes back to
  /// the inputs, and drops nothing.
  TangentGraph(const Network& network, const std::vector<Derivative>& wanted, bool for_autograd = false);

  [[nodiscard]] int stream_of(const Derivative& derivative) const;
  [[nodiscard]] int inputs() const { return steps.front().width; }
  [[nodiscard]] int streams_of(int step) const {
    return steps[step].is_flat ? 1 : static_cast<int>(streams.size());
  }

  /// The value, those wanted, and the lower ones that they need.
  std::vector<Derivative> streams;
  /// Step 0 stands for the inputs, and the last gives the outputs.
  std::vector<tangent::Step> steps;
  /// The parameters that learn. A hash grid's table comes first.
  std::vector<ParameterRun> learned;
};

Index count_learned(const Network& network);

}  // namespace sprintnn
