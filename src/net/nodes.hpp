// The kinds of node in a network. Each has a file in nodes/ with its two rules:
//   `shape` gives the shape of its value, or throws `OptionError` with what does not fit;
//   `gradient` gives its share of the gradient by one operand, as nodes of the backward pass.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/grid_shape.hpp"
#include "core/periodic_columns.hpp"
#include "core/window.hpp"
#include "expr/functions.hpp"

namespace sprintnn {

/// A node's place in its network, which also stands for the node's value.
using NodeId = int;
constexpr NodeId kNoNode = -1;

/// In one node's value, for one row of the data.
constexpr int kMostUnits = 1 << 24U;

/// Of a node's value for one row of the data: a row of numbers, or feature maps. A node that needs a row
/// takes maps channel after channel.
struct Shape {
  Index size = 0;
  MapShape maps = {};  ///< Empty for a row.

  static Shape of(const MapShape& maps) { return {maps.size(), maps}; }

  [[nodiscard]] bool holds_maps() const { return !maps.empty(); }
  /// Such as "64" or "3x32x32".
  [[nodiscard]] std::string text() const { return holds_maps() ? maps.text() : std::to_string(size); }

  bool operator==(const Shape&) const = default;
};

class ReverseWalk;

namespace node {

using Operands = std::span<const Shape>;

/// A row of the embeddings' values and the encoded inputs. It is every network's first node.
struct Input {
  static constexpr int kOperands = 0;
  int size = 0;

  [[nodiscard]] Shape shape(Operands operands) const;
  bool operator==(const Input&) const = default;
};

/// The same values for every row: a parameter that training leaves alone.
struct Constant {
  static constexpr int kOperands = 0;
  Shape values;

  [[nodiscard]] Shape shape(Operands operands) const;
  bool operator==(const Constant&) const = default;
};

/// weights × operand + biases.
struct Dense {
  static constexpr int kOperands = 1;
  int units = 0;

  [[nodiscard]] Shape shape(Operands operands) const;
  [[nodiscard]] std::vector<Index> weight_shape(const Shape& operand) const;
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Dense&) const = default;
};

/// Gives each input a learned scale, and each number learned waves too; expr/periodic.inl has the formula. It
/// is an encoding, so it reads the network's input.
struct Periodic {
  static constexpr int kOperands = 1;
  static constexpr int kMostWaves = 1023;
  PeriodicColumns columns;

  [[nodiscard]] Shape shape(Operands operands) const;
  /// Sets its weights and gains. The frequencies are normal, with the deviation `sigma`.
  void initialize(float sigma, unsigned key, std::span<float> parameters) const;
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Periodic&) const = default;
};

/// Blends learned values at the corners of the cells around a point, in grids of many sizes. It is an
/// encoding, and the only node that reads its network's input.
struct HashGrid {
  static constexpr int kOperands = 1;
  GridShape grid;

  [[nodiscard]] Shape shape(Operands operands) const;
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const HashGrid&) const = default;
};

/// With a bias for each channel.
struct Convolution {
  static constexpr int kOperands = 1;
  int channels = 0;
  Window window;

  [[nodiscard]] Shape shape(Operands operands) const;
  [[nodiscard]] std::vector<Index> weight_shape(const Shape& operand) const;
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Convolution&) const = default;
};

struct Pool {
  static constexpr int kOperands = 1;
  bool maximum = false;  ///< Otherwise the average.
  Window window;

  [[nodiscard]] Shape shape(Operands operands) const;
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Pool&) const = default;
};

/// A function of each element.
struct Activate {
  static constexpr int kOperands = 1;
  UnaryFunction function;

  [[nodiscard]] Shape shape(Operands operands) const;
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Activate&) const = default;
};

/// In training, it sets this share of the elements to 0 and scales up the rest.
struct Dropout {
  static constexpr int kOperands = 1;
  float share = 0;

  [[nodiscard]] Shape shape(Operands operands) const;
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Dropout&) const = default;
};

/// Brings all of a row's values to mean 0 and variance 1, with no gain or bias.
struct Normalize {
  static constexpr int kOperands = 1;

  static Shape shape(Operands operands);
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Normalize&) const = default;
};

/// A function of each pair of elements. Two sets of maps give maps, and anything else a row.
struct Combine {
  static constexpr int kOperands = 2;
  BinaryFunction function = BinaryFunction::add;

  static Shape shape(Operands operands);
  NodeId gradient(int operand, ReverseWalk& walk) const;
  bool operator==(const Combine&) const = default;
};

/// Two sets of maps give the channels of both, and anything else a row.
struct Concatenate {
  static constexpr int kOperands = 2;

  static Shape shape(Operands operands);
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Concatenate&) const = default;
};

/// A row of `count` consecutive values. With a `Reshape` after it, it takes some channels of maps.
struct Slice {
  static constexpr int kOperands = 1;
  int first = 0;
  int count = 0;

  [[nodiscard]] Shape shape(Operands operands) const;
  NodeId gradient(int operand, ReverseWalk& walk) const;
  bool operator==(const Slice&) const = default;
};

/// The same values in the same order, as these maps, or as a row if they are empty.
struct Reshape {
  static constexpr int kOperands = 1;
  MapShape maps;

  [[nodiscard]] Shape shape(Operands operands) const;
  static NodeId gradient(int operand, ReverseWalk& walk);
  bool operator==(const Reshape&) const = default;
};

}  // namespace node

using NodeOp = std::variant<node::Input, node::Constant, node::Dense, node::Convolution, node::Pool,
                            node::Activate, node::Dropout, node::Normalize, node::Combine, node::Concatenate,
                            node::Slice, node::Reshape, node::Periodic, node::HashGrid>;

}  // namespace sprintnn
