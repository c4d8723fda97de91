// The tangent pass: a network whose values each carry some of their derivatives by the inputs. A value and
// each of those derivatives is a *stream*. A linear step treats the streams as more rows, and the rules of
// the other steps come from differentiating their formulas.
#pragma once

#include <variant>
#include <vector>

#include "core/arithmetic.hpp"
#include "expr/program.hpp"

namespace sprintnn {

class Network;

/// The inputs that it is taken by, in rising order: {0, 0} is twice by the first. Empty for the value itself.
using Derivative = std::vector<int>;

namespace tangent {

/// The variables of the forward program are the streams of each operand in turn. The backward one has the
/// gradients by the result's streams after those, and gives the gradients by the operands'.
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

struct Constant {
  Index offset = 0;
};

/// Lays its operands side by side, and takes the step's width from column `first` on.
struct Columns {
  int first = 0;
};

/// Puts a row's mean in each of its columns.
struct Mean {};

struct Step {
  std::variant<Constant, Dense, Pointwise, Columns, Mean> op;
  std::vector<int> operands;
  int width = 0;
  /// Whether it depends on a parameter that learns.
  bool learns = false;
};

}  // namespace tangent

struct TangentGraph {
  /// Throws `OptionError` for a layer that has no such derivatives.
  TangentGraph(const Network& network, const std::vector<Derivative>& wanted);

  [[nodiscard]] int stream_of(const Derivative& derivative) const;

  /// The value, those wanted, and the lower ones that they need.
  std::vector<Derivative> streams;
  /// Step 0 stands for the inputs, and the last gives the outputs.
  std::vector<tangent::Step> steps;
};

/// The places in the flat vector of the parameters that learn.
std::vector<Index> learned_parameters(const Network& network);

}  // namespace sprintnn
