// The residuals of some sets of rows, and their Jacobian J, which is made a tile at a time.
#pragma once

#include "backend/cpu/gram_matrix.hpp"
#include "backend/cpu/tangent_tile.hpp"
#include "step/residuals.hpp"

namespace sprintnn::cpu {

/// A *point* holds the parameters that learn, and then the unknowns. The residuals come set after set, and in
/// a set row after row. No result depends on the number of threads.
class LeastSquares {
 public:
  using Vector = std::vector<double>;
  using Sets = std::span<const ResidualRows>;

  /// `parameters` is the network's flat vector, and `learned` the places in it that a point replaces.
  LeastSquares(std::span<const float> parameters, std::vector<Index> learned, InputScaling scaling,
               int threads);

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] Vector first_point() const;
  [[nodiscard]] std::vector<float> parameters_at(const Vector& point);

  [[nodiscard]] Vector residuals(Sets sets, const Vector& point);
  /// Jᵀ × `weights`, which has a number for each residual.
  [[nodiscard]] Vector transposed_times(Sets sets, const Vector& point, const Vector& weights);
  /// Makes `gram` JᵀJ, without ever holding all of J.
  void gram_of_columns(Sets sets, const Vector& point, GramMatrix& gram);
  /// Makes it JJᵀ, which is the smaller if there are fewer residuals than parameters.
  void gram_of_rows(Sets sets, const Vector& point, GramMatrix& gram);

 private:
  struct Tile {
    const ResidualRows* set;
    Index first_row;
    Index rows;
    Index first_residual;

    [[nodiscard]] Index count() const { return set->rule->count(); }
    [[nodiscard]] Index end_residual() const { return first_residual + rows * count(); }
  };

  struct Worker {
    TangentTile tangents;
    std::vector<Strided<const double>> variables;
    Vector slopes;
  };

  /// Sets the point that the tiles will use.
  std::vector<Tile> start(Sets sets, const Vector& point);
  void forward(const Tile& tile, Worker& worker) const;
  /// Adds one residual's weighted slopes to the gradients by the outputs and to those by the unknowns.
  void seed(const Tile& tile, Index residual, Strided<const double> weights, Strided<double> unknowns,
            Worker& worker) const;
  MatrixView<double> jacobian_of(std::span<const Tile> tiles);

  Vector parameters_;
  std::vector<Index> learned_;
  Vector unknowns_;
  InputScaling scaling_;
  int threads_;
  std::vector<Worker> workers_;
  Vector jacobian_;
};

}  // namespace sprintnn::cpu
