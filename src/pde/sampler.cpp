#include "pde/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/cpu/float64_kernels.hpp"
#include "expr/fold.hpp"

namespace sprintnn::pde {
namespace {

using expr::Expr;

/// A condition may lie on the very edge of what `inside` allows.
Expr with_its_edge(const Expr& condition) {
  return expr::Fold<Expr>([](const Expr& part, const std::vector<Expr>& operands) {
    if (operands.empty()) return part;
    return Expr::make(part.op() == expr::Operator::less ? expr::Operator::at_most : part.op(), operands);
  })(condition);
}

}  // namespace

std::vector<double> values_at(const Expr& expression, std::span<const double> rows, Index columns) {
  std::vector<double> values(rows.size() / columns);
  if (values.empty()) return values;
  std::vector<cpu::Strided<const double>> variables(columns);
  for (Index column = 0; column < columns; ++column) variables[column] = {&rows[column], columns};
  cpu::add_results(expr::Program({&expression, 1}), variables,
                   std::array{cpu::Strided<double>{values.data()}}, std::ssize(values));
  return values;
}

void Sampler::limit(int input, double share) {
  box_[input].high = std::lerp(box_[input].low, system_.problem.inputs[input].high, share);
}

std::vector<double> Sampler::draw(const Group& group, Index count) {
  constexpr Index kMostTried = 2000000;
  constexpr Index kFewestAtOnce = 256;
  const Index columns = system_.columns(group);
  if (group.kind == Group::Kind::data)
    return choose(group.rows, std::vector<double>(group.rows.size() / columns, 1), count);
  const Region& region = group.region;
  if (std::ssize(region.fixed) == columns) count = 1;
  if (std::ssize(region.fixed) + 1 == columns && region.boundary) count = std::min<Index>(count, 32);
  const Index at_once = std::max(count, kFewestAtOnce);
  std::vector<double> rows;
  for (Index tried = 0; std::ssize(rows) < count * columns && tried < kMostTried; tried += at_once) {
    const std::vector<double> found =
        region.boundary ? on_boundary(region, *region.boundary, at_once)
                        : those_where(with_its_edge(system_.inside), in_box(region, at_once));
    std::ranges::copy(those_where(region.filter, found), std::back_inserter(rows));
  }
  if (rows.empty()) {
    system_.refuse(group.kind == Group::Kind::equations ? "'inside'" : group.place,
                   "no point of the domain lies there; check it against the inputs' ranges");
  }
  return choose(rows, std::vector<double>(rows.size() / columns, 1), count);
}

/// By the keys of Efraimidis and Spirakis (2006).
std::vector<double> Sampler::choose(std::span<const double> rows, std::span<const double> weights,
                                    Index count) {
  if (count >= std::ssize(weights)) return {rows.begin(), rows.end()};
  const std::size_t columns = rows.size() / weights.size();
  std::vector<std::pair<double, std::size_t>> keys(weights.size());
  for (std::size_t row = 0; row < keys.size(); ++row) keys[row] = {-std::log(uniform()) / weights[row], row};
  std::ranges::partial_sort(keys, keys.begin() + count);
  std::vector<double> chosen;
  for (const auto& [key, row] : std::span(keys).first(count))
    std::ranges::copy(rows.subspan(row * columns, columns), std::back_inserter(chosen));
  return chosen;
}

std::vector<double> Sampler::in_box(const Region& region, Index count) {
  std::vector<double> points;
  for (Index point = 0; point < count; ++point) {
    for (const auto& [name, low, high] : box_) points.push_back(low + (high - low) * uniform());
    for (const auto& [input, value] : region.fixed) points[point * system_.inputs() + input] = value;
  }
  return points;
}

std::vector<double> Sampler::on_boundary(const Region& region, std::span<const Region::Face> faces,
                                         Index count) {
  std::vector<double> points = in_box(region, faces.empty() ? 0 : count);
  for (std::size_t point = 0; point < points.size() / system_.inputs(); ++point) {
    const auto& [input, value] = faces[point % faces.size()];
    points[point * system_.inputs() + input] = value;
  }
  points = those_where(with_its_edge(system_.inside), points);
  if (!system_.inside.is_constant()) std::ranges::copy(on_cut(region, count), std::back_inserter(points));
  return points;
}

/// Bisects between pairs of points, of which one lies inside and one outside.
std::vector<double> Sampler::on_cut(const Region& region, Index count) {
  constexpr int kHalvings = 48;
  const int inputs = system_.inputs();
  std::vector<double> inner = those_where(system_.inside, in_box(region, count));
  std::vector<double> outer = those_where(1 - system_.inside, in_box(region, count));
  inner.resize(std::min(inner.size(), outer.size()));
  // An input that the cut does not depend on, such as time, stays evenly spread.
  const std::vector<int> cut_by = variables_of(system_.inside);
  for (std::size_t i = 0; i < inner.size(); ++i) {
    if (!std::ranges::binary_search(cut_by, static_cast<int>(i % inputs))) outer[i] = inner[i];
  }
  std::vector<double> middle(inner.size());
  for (int halving = 0; halving < kHalvings; ++halving) {
    for (std::size_t i = 0; i < middle.size(); ++i) middle[i] = std::midpoint(inner[i], outer[i]);
    const std::vector<double> is_inside = values_at(system_.inside, middle, inputs);
    for (std::size_t i = 0; i < middle.size(); ++i)
      (is_inside[i / inputs] != 0 ? inner : outer)[i] = middle[i];
  }
  return inner;
}

std::vector<double> Sampler::those_where(const Expr& condition, std::span<const double> points) const {
  const std::vector<double> holds = values_at(condition, points, system_.inputs());
  std::vector<double> kept;
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (holds[i / system_.inputs()] != 0) kept.push_back(points[i]);
  }
  return kept;
}

}  // namespace sprintnn::pde
