// A problem as a least-squares fit: its groups' residuals at changing points, and the weights between them.
#pragma once

#include <deque>

#include "backend/cpu/least_squares.hpp"
#include "pde/solution.hpp"

namespace sprintnn::pde {

/// The residuals on fresh points.
struct Check {
  /// For each group, each of its own.
  std::vector<std::vector<PdeResult::Residual>> groups;
  /// As in `PdeResult`.
  double residual = 0;
  double relative_residual = 0;
  /// Lower is better. The data counts here too.
  double score = 0;
};

class Collocation {
 public:
  using Vector = cpu::LeastSquares::Vector;

  /// The system must outlive it.
  Collocation(const System& system, std::uint64_t seed, int threads);

  [[nodiscard]] cpu::LeastSquares& fit() { return fit_; }
  [[nodiscard]] Sampler& sampler() { return sampler_; }
  [[nodiscard]] Vector first_point() const;
  [[nodiscard]] std::map<std::string, double> unknowns_at(const Vector& point) const;
  [[nodiscard]] FittedModel model_at(const Vector& point);

  /// The rows to fit, with their weights.
  [[nodiscard]] std::span<const ResidualRows> sets() const { return sets_; }
  /// Replaces those with a few that are evenly spread, for a step of Adam.
  void draw_batch();
  /// Replaces them with many, which are denser where the residual is large, and balances the groups.
  Check draw_where_it_errs(const Vector& point);

  /// From now on the conditions keep the highest weight, so that no fit can afford to give one up.
  void insist_on_conditions();

  /// At each of some rows of inputs, all the outputs or all the equations' residuals.
  [[nodiscard]] Vector outputs_at(const Vector& point, Vector rows);
  [[nodiscard]] Vector residuals_at(const Vector& point, Vector rows);

 private:
  /// In terms of the network's outputs and of a point's unknowns, both of which are near 1 in size.
  [[nodiscard]] ResidualRule rule_for(int columns, std::vector<expr::Expr> residuals) const;
  [[nodiscard]] Index rows_to_fit(const Group& group) const;
  void set_rows(std::size_t group, Vector rows);
  void require_finite(std::size_t group, const ResidualRows& pool, const Vector& residuals) const;
  void balance(const Check& check);

  const System& system_;
  Sampler sampler_;
  Magnitudes magnitudes_;
  FittedModel model_;
  cpu::LeastSquares fit_;
  SymbolTable symbols_;
  std::deque<ResidualRule> rules_;
  std::vector<ResidualRows> sets_;
  std::vector<double> weights_;
  bool balances_ = true;
};

}  // namespace sprintnn::pde
