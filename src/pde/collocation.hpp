// A problem as a least-squares fit: its groups' residuals at changing points, and the weights between them.
#pragma once

#include <deque>

#include "devices/devices.hpp"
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
  using Vector = LeastSquares::Vector;

  /// The system must outlive it.
  Collocation(const System& system, std::uint64_t seed);

  /// Chooses the device for at most so many iterations. It must precede the calls below.
  void start_fit(const Execution& execution, int iterations);

  [[nodiscard]] LeastSquares& fit() { return *fit_; }
  [[nodiscard]] const ChosenDevice& device() const { return device_; }
  [[nodiscard]] Sampler& sampler() { return sampler_; }
  [[nodiscard]] Vector first_point() const;
  [[nodiscard]] std::map<std::string, double> unknowns_at(const Vector& point) const;
  [[nodiscard]] FittedModel model_at(const Vector& point);

  /// The rows to fit, with their weights.
  [[nodiscard]] std::span<const ResidualRows> sets() const { return sets_; }
  /// Replaces those with a few that are evenly spread, for each of `steps` steps of Adam, and returns each
  /// group's batch.
  std::vector<Index> draw_batches(int steps, Index equation_rows);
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
  /// The weights are for `batch` of those rows at once; by default for all.
  void set_rows(std::size_t group, Vector rows, Index batch = 0);
  [[nodiscard]] Vector residuals_of(const ResidualRows& rows, const Vector& point);
  void require_finite(std::size_t group, const ResidualRows& pool, const Vector& residuals) const;
  void balance(const Check& check);

  const System& system_;
  Sampler sampler_;
  Magnitudes magnitudes_;
  FittedModel model_;
  SymbolTable symbols_;
  std::deque<ResidualRule> rules_;
  std::vector<ResidualRows> sets_;
  std::vector<double> weights_;
  bool balances_ = true;
  ChosenDevice device_;
  std::unique_ptr<LeastSquares> fit_;
};

}  // namespace sprintnn::pde
