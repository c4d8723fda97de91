#include "backend/cpu/least_squares.hpp"

#include "matrix/threads.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cpu {
namespace {

constexpr Index kTangentRows = 32;
/// Enough of the Jacobian at once for its product to run at full speed.
constexpr Index kJacobianRows = 1024;
/// A gradient is summed in this many parts, whatever the number of threads.
constexpr Index kGradientParts = 32;

}  // namespace

LeastSquares::LeastSquares(std::span<const float> parameters, std::vector<Index> learned,
                           InputScaling scaling, int threads)
    : parameters_(parameters.begin(), parameters.end()),
      learned_(std::move(learned)),
      scaling_(std::move(scaling)),
      threads_(threads),
      workers_(threads) {}

LeastSquares::Vector LeastSquares::first_point() const {
  Vector point;
  point.reserve(learned_.size());
  for (const Index place : learned_) point.push_back(parameters_[place]);
  return point;
}

std::vector<float> LeastSquares::parameters_at(const Vector& point) {
  start({}, point);
  return {parameters_.begin(), parameters_.end()};
}

std::vector<LeastSquares::Tile> LeastSquares::start(Sets sets, const Vector& point) {
  for (std::size_t i = 0; i < learned_.size(); ++i) parameters_[learned_[i]] = point[i];
  unknowns_.assign(point.begin() + std::ssize(learned_), point.end());
  std::vector<Tile> tiles;
  for (const ResidualRows& set : sets) {
    for (Index first = 0; first < set.row_count(); first += kTangentRows) {
      tiles.push_back({&set, first, std::min(kTangentRows, set.row_count() - first),
                       tiles.empty() ? 0 : tiles.back().end_residual()});
    }
  }
  return tiles;
}

void LeastSquares::forward(const Tile& tile, Worker& worker) const {
  const ResidualRule& rule = *tile.set->rule;
  const double* const rows = &tile.set->rows[tile.first_row * rule.columns];
  worker.tangents.forward(rule.graph, parameters_.data(), scaling_, {rows, rule.columns}, tile.rows);
  worker.variables.assign(rule.symbols.size(), {});
  for (const expr::Program::Instruction& instruction : rule.values.instructions) {
    if (instruction.op != expr::Operator::variable) continue;
    const auto variable = static_cast<std::size_t>(instruction.value);
    const auto& [kind, index, by] = rule.symbols[variable];
    worker.variables[variable] =
        kind == Symbol::Kind::column    ? Strided<const double>{rows + index, rule.columns}
        : kind == Symbol::Kind::unknown ? Strided<const double>{&unknowns_[index], 0}
                                        : worker.tangents.output(rule.graph.stream_of(by), index);
  }
}

void LeastSquares::seed(const Tile& tile, Index residual, Strided<const double> weights,
                        Strided<double> unknowns, Worker& worker) const {
  const ResidualRule& rule = *tile.set->rule;
  const auto& [variables, program] = rule.slopes[residual];
  worker.slopes.assign(variables.size() * tile.rows, 0);
  std::vector<Strided<double>> slopes(variables.size());
  for (std::size_t i = 0; i < slopes.size(); ++i) slopes[i].first = &worker.slopes[i * tile.rows];
  add_results(program, worker.variables, slopes, tile.rows);
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    const auto& [kind, index, by] = rule.symbols[variables[i]];
    const Strided<double> sum =
        kind == Symbol::Kind::unknown
            ? Strided<double>{unknowns.first + std::ssize(learned_) + index, unknowns.stride}
            : worker.tangents.output_gradient(rule.graph.stream_of(by), index);
    for (Index row = 0; row < tile.rows; ++row)
      sum.first[row * sum.stride] +=
          tile.set->factors[residual] * weights.first[row * weights.stride] * slopes[i].first[row];
  }
}

LeastSquares::Vector LeastSquares::residuals(Sets sets, const Vector& point) {
  const std::vector<Tile> tiles = start(sets, point);
  Vector all(tiles.empty() ? 0 : tiles.back().end_residual());
  share_out(std::ssize(tiles), threads_, [&](int thread, Index task) {
    const Tile& tile = tiles[task];
    double* const own = &all[tile.first_residual];
    forward(tile, workers_[thread]);
    std::vector<Strided<double>> sums(tile.count());
    for (Index i = 0; i < tile.count(); ++i) sums[i] = {own + i, tile.count()};
    add_results(tile.set->rule->values, workers_[thread].variables, sums, tile.rows);
    for (Index i = 0; i < tile.rows * tile.count(); ++i) own[i] *= tile.set->factors[i % tile.count()];
  });
  return all;
}

LeastSquares::Vector LeastSquares::transposed_times(Sets sets, const Vector& point, const Vector& weights) {
  const std::vector<Tile> tiles = start(sets, point);
  std::vector<Vector> parts(std::min<Index>(kGradientParts, std::ssize(tiles)), Vector(point.size()));
  share_out(std::ssize(parts), threads_, [&](int thread, Index part) {
    Worker& worker = workers_[thread];
    for (Index task = part; task < std::ssize(tiles); task += kGradientParts) {
      const Tile& tile = tiles[task];
      forward(tile, worker);
      worker.tangents.clear_gradients();
      for (Index i = 0; i < tile.count(); ++i)
        seed(tile, i, {&weights[tile.first_residual + i], tile.count()}, {parts[part].data(), 0}, worker);
      worker.tangents.backward();
      worker.tangents.add_gradient_of_all_rows(parts[part].data());
    }
  });
  Vector total(point.size());
  for (const Vector& part : parts) std::ranges::transform(total, part, total.begin(), std::plus());
  return total;
}

MatrixView<double> LeastSquares::jacobian_of(std::span<const Tile> tiles) {
  constexpr double kOne = 1;
  const Index columns = std::ssize(learned_) + std::ssize(unknowns_);
  const Index top = tiles.front().first_residual;
  const Index rows = tiles.back().end_residual() - top;
  if (rows * columns > std::ssize(jacobian_)) {
    require_memory(rows * columns * sizeof(double));
    jacobian_.resize(rows * columns);
  }
  share_out(std::ssize(tiles), threads_, [&](int thread, Index task) {
    const Tile& tile = tiles[task];
    Worker& worker = workers_[thread];
    for (Index row = tile.first_residual; row < tile.end_residual(); ++row)
      std::fill_n(jacobian_.data() + (row - top) * columns + std::ssize(learned_), unknowns_.size(), 0.0);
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

void LeastSquares::gram_of_columns(Sets sets, const Vector& point, GramMatrix& gram) {
  const std::vector<Tile> tiles = start(sets, point);
  gram.reset(std::ssize(point));
  for (auto first = tiles.begin(); first != tiles.end();) {
    const auto end = std::find_if(first, tiles.end(), [&](const Tile& tile) {
      return tile.first_residual >= first->first_residual + kJacobianRows;
    });
    gram.add(jacobian_of({first, end}));
    first = end;
  }
}

void LeastSquares::gram_of_rows(Sets sets, const Vector& point, GramMatrix& gram) {
  const MatrixView<double> jacobian = jacobian_of(start(sets, point));
  gram.reset(jacobian.rows);
  gram.add(transposed(jacobian));
}

}  // namespace sprintnn::cpu
