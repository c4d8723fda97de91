// Draws the points at which a group's residuals are taken.
#pragma once

#include <random>

#include "pde/system.hpp"

namespace sprintnn::pde {

/// An expression's value for each row. Variable i is a row's column i.
std::vector<double> values_at(const expr::Expr& expression, std::span<const double> rows, Index columns);

class Sampler {
 public:
  Sampler(const System& system, std::uint64_t seed)
      : system_(system), box_(system.problem.inputs), bits_(seed) {}

  /// From now on it draws from only the first `share` of an input's range.
  void limit(int input, double share);
  void lift_limits() { box_ = system_.problem.inputs; }

  /// Rows of the group, of which there are fewer than `count` only if it has no more. Throws `DataError` if
  /// it has none.
  std::vector<double> draw(const Group& group, Index count);

  /// Keeps up to `count` of the rows, none twice, with chances in proportion to `weights`.
  std::vector<double> choose(std::span<const double> rows, std::span<const double> weights, Index count);

  /// From 0 to 1, both left out.
  double uniform() { return (static_cast<double>(bits_() >> 12U) + 0.5) * 0x1p-52; }

 private:
  std::vector<double> in_box(const Region& region, Index count);
  std::vector<double> on_boundary(const Region& region, std::span<const Region::Face> faces, Index count);
  std::vector<double> on_cut(const Region& region, Index count);
  [[nodiscard]] std::vector<double> those_where(const expr::Expr& condition,
                                                std::span<const double> points) const;

  const System& system_;
  std::vector<PdeProblem::Input> box_;
  std::mt19937_64 bits_;
};

}  // namespace sprintnn::pde
