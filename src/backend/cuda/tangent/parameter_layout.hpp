// Where the tangent kernels find a network's parameters. Pure host code.
#pragma once

#include "backend/least_squares.hpp"

namespace sprintnn::cuda::tangents {

/// One vector holds the inputs' shifts and scales, each step's numbers, and the unknowns. A dense layer's
/// rows are padded with zeros. A hash grid's table is no part of it. It is the same for every rule of a
/// network.
struct ParameterLayout {
  ParameterLayout(const TangentGraph& graph, const InputScaling& scaling, int unknown_count);

  /// The vector without the parameters and the unknowns.
  std::vector<double> fixed;
  /// By step. A dense layer's biases follow its weights.
  std::vector<int> places;
  int first_unknown = 0;
  int unknowns = 0;

  struct Move {
    int flat;
    int place;
  };
  /// Of every parameter but the table's, which starts the flat vector.
  std::vector<Move> moves;
  /// Of those that learn, in their order, and then of the unknowns, which have no place in the flat vector.
  std::vector<Move> learned;
  Index table_values = 0;
  /// All of the table or none.
  Index learned_table_values = 0;

 private:
  int take(int count);
  void add_parameter(const tangent::Place& first, int within, int place);
};

}  // namespace sprintnn::cuda::tangents
