#include "backend/least_squares.hpp"

#include <algorithm>
#include <cmath>

namespace sprintnn {

LeastSquares::Vector LeastSquares::first_point() const {
  Vector point;
  for (const auto& [offset, count] : spec_.rules.front()->graph.learned)
    point.insert(point.end(), spec_.parameters.begin() + offset, spec_.parameters.begin() + offset + count);
  point.resize(point.size() + spec_.unknowns);
  return point;
}

void LeastSquares::spread(const Vector& point, Vector& parameters) const {
  auto from = point.begin();
  for (const auto& [offset, count] : spec_.rules.front()->graph.learned)
    from = std::ranges::copy_n(from, count, parameters.begin() + offset).in;
}

std::vector<float> LeastSquares::parameters_at(const Vector& point) const {
  Vector parameters = spec_.parameters;
  spread(point, parameters);
  return {parameters.begin(), parameters.end()};
}

Index LeastSquares::residual_count() const {
  Index count = 0;
  for (const ResidualRows& set : sets_) count += set.row_count() * set.rule->count();
  return count;
}

void LeastSquares::descend(AdamState& state, std::span<const Index> batches, std::span<const double> rates) {
  const Sets all = sets_;
  auto& [point, first, second] = state;
  for (Index step = 0; step < std::ssize(rates); ++step) {
    std::vector<ResidualRows> batch;
    for (const ResidualRows& set : all) {
      const Index rows = batches[batch.size()];
      const auto start = set.rows.begin() + batch_start(set, rows, step) * set.rule->columns;
      batch.push_back({set.rule, {start, start + rows * set.rule->columns}, set.factors});
    }
    bind(batch);
    const Vector gradient = transposed_times(point, {}, nullptr);
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (!std::isfinite(gradient[i] * gradient[i])) continue;
      first[i] = std::lerp(gradient[i], first[i], AdamState::kFirstDecay);
      second[i] = std::lerp(gradient[i] * gradient[i], second[i], AdamState::kSecondDecay);
      point[i] -= rates[step] * first[i] / (std::sqrt(second[i]) + AdamState::kEpsilon);
    }
  }
  bind(all);
}

}  // namespace sprintnn
