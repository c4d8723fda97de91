#include "backend/cpu/least_squares.hpp"

#include <numeric>

#include "backend/cpu/gram_matrix.hpp"
#include "backend/cpu/tangent_tile.hpp"
#include "matrix/threads.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cpu {
namespace {

constexpr Index kTangentRows = 32;
/// Enough of the Jacobian at once for its product to run at full speed.
constexpr Index kJacobianRows = 1024;
/// A gradient is summed in this many parts, whatever the number of threads, or in fewer if they would hold
/// more values than the second number.
constexpr Index kGradientParts = 32;
constexpr Index kMostGradientValues = Index{1} << 23U;

/// It makes the Jacobian a tile at a time.
class TiledFit final : public LeastSquares {
 public:
  TiledFit(FitSpec spec, int threads)
      : LeastSquares(std::move(spec)), threads_(threads), workers_(threads), gram_(threads) {}

  Vector residuals(const Vector& point) override;
  Vector transposed_times(const Vector& point, std::span<const double> weights, Vector* by_inputs) override;
  double make_gram(const Vector& point, bool of_rows) override;
  bool factor(std::span<const double> added) override { return gram_.factor(added); }
  void solve(std::span<double> vector) override { gram_.solve(vector); }

 private:
  struct Tile {
    const ResidualRows* set;
    Index first_row;
    Index rows;
    Index first_residual;
    /// In all the sets.
    Index rows_before;

    [[nodiscard]] Index count() const { return set->rule->count(); }
    [[nodiscard]] Index end_residual() const { return first_residual + rows * count(); }
  };

  struct Worker {
    TangentTile tangents;
    std::vector<Strided<const double>> variables;
    Vector slopes;
    Vector residuals;
  };

  /// Sets the point that the tiles will use.
  std::vector<Tile> start(const Vector& point);
  /// It leaves the tile's residuals in the worker.
  void forward(const Tile& tile, Worker& worker) const;
  /// Adds one residual's weighted slopes to the gradients by the outputs and to those by the unknowns.
  void seed(const Tile& tile, Index residual, Strided<const double> weights, Strided<double> unknowns,
            Worker& worker) const;
  MatrixView<double> jacobian_of(std::span<const Tile> tiles);

  Vector parameters_ = spec_.parameters;
  Index learned_ = 0;
  Vector unknowns_;
  int threads_;
  std::vector<Worker> workers_;
  Vector jacobian_;
  GramMatrix gram_;
};

std::vector<TiledFit::Tile> TiledFit::start(const Vector& point) {
  spread(point, parameters_);
  learned_ = std::ssize(point) - spec_.unknowns;
  unknowns_.assign(point.begin() + learned_, point.end());
  std::vector<Tile> tiles;
  for (Index before = 0; const ResidualRows& set : sets_) {
    for (Index first = 0; first < set.row_count(); first += kTangentRows) {
      tiles.push_back({&set, first, std::min(kTangentRows, set.row_count() - first),
                       tiles.empty() ? 0 : tiles.back().end_residual(), before + first});
    }
    before += set.row_count();
  }
  return tiles;
}

void TiledFit::forward(const Tile& tile, Worker& worker) const {
  const ResidualRule& rule = *tile.set->rule;
  const double* const rows = &tile.set->rows[tile.first_row * rule.columns];
  worker.tangents.forward(rule.graph, parameters_.data(), spec_.scaling, {rows, rule.columns}, tile.rows);
  worker.variables.assign(rule.symbols.size(), {});
  for (const int variable : rule.values.variables()) {
    const auto& [kind, index, by] = rule.symbols[variable];
    worker.variables[variable] =
        kind == Symbol::Kind::column    ? Strided<const double>{rows + index, rule.columns}
        : kind == Symbol::Kind::unknown ? Strided<const double>{&unknowns_[index], 0}
                                        : worker.tangents.output(rule.graph.stream_of(by), index);
  }
  Vector& own = worker.residuals;
  own.assign(tile.rows * tile.count(), 0);
  std::vector<Strided<double>> sums(tile.count());
  for (Index i = 0; i < tile.count(); ++i) sums[i] = {&own[i], tile.count()};
  add_results(rule.values, worker.variables, sums, tile.rows);
  for (Index i = 0; i < std::ssize(own); ++i) own[i] *= tile.set->factors[i % tile.count()];
}

void TiledFit::seed(const Tile& tile, Index residual, Strided<const double> weights, Strided<double> unknowns,
                    Worker& worker) const {
  const ResidualRule& rule = *tile.set->rule;
  const auto& [variables, program] = rule.slopes[residual];
  worker.slopes.assign(variables.size() * tile.rows, 0);
  std::vector<Strided<double>> slopes(variables.size());
  for (std::size_t i = 0; i < slopes.size(); ++i) slopes[i].first = &worker.slopes[i * tile.rows];
  add_results(program, worker.variables, slopes, tile.rows);
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    const auto& [kind, index, by] = rule.symbols[variables[i]];
    const Strided<double> sum = kind == Symbol::Kind::unknown
                                    ? Strided<double>{unknowns.first + learned_ + index, unknowns.stride}
                                    : worker.tangents.output_gradient(rule.graph.stream_of(by), index);
    for (Index row = 0; row < tile.rows; ++row)
      sum.first[row * sum.stride] +=
          tile.set->factors[residual] * weights.first[row * weights.stride] * slopes[i].first[row];
  }
}

TiledFit::Vector TiledFit::residuals(const Vector& point) {
  const std::vector<Tile> tiles = start(point);
  Vector all(residual_count());
  share_out(std::ssize(tiles), threads_, [&](int thread, Index task) {
    forward(tiles[task], workers_[thread]);
    std::ranges::copy(workers_[thread].residuals, all.begin() + tiles[task].first_residual);
  });
  return all;
}

TiledFit::Vector TiledFit::transposed_times(const Vector& point, std::span<const double> weights,
                                            Vector* by_inputs) {
  const std::vector<Tile> tiles = start(point);
  const Index inputs = std::ssize(spec_.scaling.scale);
  if (by_inputs != nullptr) by_inputs->resize((tiles.back().rows_before + tiles.back().rows) * inputs);
  const Index most = std::clamp<Index>(kMostGradientValues / std::ssize(point), 1, kGradientParts);
  std::vector<Vector> parts(std::min<Index>(most, std::ssize(tiles)), Vector(point.size()));
  share_out(std::ssize(parts), threads_, [&](int thread, Index part) {
    Worker& worker = workers_[thread];
    for (Index task = part; task < std::ssize(tiles); task += most) {
      const Tile& tile = tiles[task];
      forward(tile, worker);
      worker.tangents.clear_gradients();
      const double* const own = weights.empty() ? worker.residuals.data() : &weights[tile.first_residual];
      for (Index i = 0; i < tile.count(); ++i)
        seed(tile, i, {own + i, tile.count()}, {parts[part].data(), 0}, worker);
      worker.tangents.backward();
      worker.tangents.add_gradient_of_all_rows(parts[part].data());
      for (Index i = 0; by_inputs != nullptr && i < tile.rows * inputs; ++i)
        (*by_inputs)[tile.rows_before * inputs + i] =
            worker.tangents.input_gradient()[i] * spec_.scaling.scale[i % inputs];
    }
  });
  Vector total(point.size());
  for (const Vector& part : parts) std::ranges::transform(total, part, total.begin(), std::plus());
  return total;
}

MatrixView<double> TiledFit::jacobian_of(std::span<const Tile> tiles) {
  constexpr double kOne = 1;
  const Index columns = learned_ + std::ssize(unknowns_);
  const Index top = tiles.front().first_residual;
  const Index rows = tiles.back().end_residual() - top;
  if (rows * columns > std::ssize(jacobian_)) {
    require_memory(rows * columns * sizeof(double));
    jacobian_.resize(rows * columns);
  }
  share_out(std::ssize(tiles), threads_, [&](int thread, Index task) {
    const Tile& tile = tiles[task];
    Worker& worker = workers_[thread];
    std::fill_n(&jacobian_[(tile.first_residual - top) * columns], tile.rows * tile.count() * columns, 0.0);
    forward(tile, worker);
    for (Index i = 0; i < tile.count(); ++i) {
      const Strided<double> own{&jacobian_[(tile.first_residual + i - top) * columns],
                                tile.count() * columns};
      worker.tangents.clear_gradients();
      seed(tile, i, {&kOne, 0}, own, worker);
      worker.tangents.backward();
      worker.tangents.write_gradient_of_each_row(own);
    }
  });
  return {jacobian_.data(), rows, columns};
}

double TiledFit::make_gram(const Vector& point, bool of_rows) {
  const std::vector<Tile> tiles = start(point);
  gram_.reset(of_rows ? residual_count() : std::ssize(point));
  if (of_rows) gram_.add(transposed(jacobian_of(tiles)));
  for (auto first = tiles.begin(); !of_rows && first != tiles.end();) {
    const auto end = std::find_if(first, tiles.end(), [&](const Tile& tile) {
      return tile.first_residual >= first->first_residual + kJacobianRows;
    });
    gram_.add(jacobian_of({first, end}));
    first = end;
  }
  return std::accumulate(gram_.diagonal().begin(), gram_.diagonal().end(), 0.0);
}

}  // namespace

std::unique_ptr<LeastSquares> make_least_squares(FitSpec spec, int threads) {
  return std::make_unique<TiledFit>(std::move(spec), threads);
}

}  // namespace sprintnn::cpu
