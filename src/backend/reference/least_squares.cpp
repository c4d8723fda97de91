#include "backend/reference/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/reference/tangent_row.hpp"

namespace sprintnn::reference {
namespace {

class PlainFit final : public LeastSquares {
 public:
  using LeastSquares::LeastSquares;

  Vector residuals(const Vector& point) override {
    Vector all;
    for_each_residual(point, [&](const Residual& residual) { all.push_back(residual.value); });
    return all;
  }

  Vector transposed_times(const Vector& point, std::span<const double> weights, Vector* by_inputs) override {
    const std::size_t inputs = spec_.scaling.scale.size();
    Vector sums(point.size());
    Vector of_rows;
    std::size_t index = 0;
    for_each_residual(point, [&](const Residual& residual) {
      const Vector own = add_gradient(residual, weights.empty() ? residual.value : weights[index++], sums);
      if (residual.number == 0) of_rows.resize(of_rows.size() + inputs);
      for (std::size_t i = 0; i < inputs; ++i)
        of_rows[of_rows.size() - inputs + i] += own[i] * spec_.scaling.scale[i];
    });
    if (by_inputs != nullptr) *by_inputs = of_rows;
    return sums;
  }

  double make_gram(const Vector& point, bool of_rows) override {
    std::vector<Vector> vectors(of_rows ? 0 : point.size());
    for_each_residual(point, [&](const Residual& residual) {
      Vector row(point.size());
      add_gradient(residual, 1, row);
      if (of_rows) vectors.push_back(row);
      for (std::size_t i = 0; !of_rows && i < row.size(); ++i) vectors[i].push_back(row[i]);
    });
    gram_.assign(vectors.size(), {});
    double trace = 0;
    for (std::size_t i = 0; i < vectors.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) gram_[i].push_back(dot(vectors[i], vectors[j], vectors[i].size()));
      trace += gram_[i][i];
    }
    return trace;
  }

  bool factor(std::span<const double> added) override {
    factor_ = gram_;
    for (std::size_t i = 0; i < factor_.size(); ++i) {
      Vector& row = factor_[i];
      for (std::size_t j = 0; j < i; ++j) row[j] = (row[j] - dot(row, factor_[j], j)) / factor_[j][j];
      row[i] = std::sqrt(row[i] + added[i] - dot(row, row, i));
      if (!std::isnormal(row[i])) return false;
    }
    return true;
  }

  void solve(std::span<double> vector) override {
    for (std::size_t i = 0; i < vector.size(); ++i)
      vector[i] = (vector[i] - dot(factor_[i], vector, i)) / factor_[i][i];
    for (std::size_t i = vector.size(); i-- > 0;) {
      vector[i] /= factor_[i][i];
      for (std::size_t j = 0; j < i; ++j) vector[j] -= factor_[i][j] * vector[i];
    }
  }

 private:
  struct Residual {
    const ResidualRows& set;
    const TangentRow& tangents;
    const Vector& variables;
    Index number;  ///< In its row.
    double value;
  };

  static double dot(std::span<const double> left, std::span<const double> right, std::size_t count) {
    return std::inner_product(left.begin(), left.begin() + static_cast<Index>(count), right.begin(), 0.0);
  }

  void for_each_residual(const Vector& point, const std::function<void(const Residual&)>& visit) const {
    Vector parameters = spec_.parameters;
    spread(point, parameters);
    for (const ResidualRows& set : sets_) {
      const ResidualRule& rule = *set.rule;
      for (Index index = 0; index < set.row_count(); ++index) {
        const auto row = std::span(set.rows).subspan(index * rule.columns, rule.columns);
        const TangentRow tangents(rule.graph, parameters, spec_.scaling, row);
        Vector variables(rule.symbols.size());
        for (const int variable : rule.values.variables()) {
          const auto& [kind, which, by] = rule.symbols[variable];
          variables[variable] = kind == Symbol::Kind::column ? row[which]
                                : kind == Symbol::Kind::unknown
                                    ? std::span(point).last(spec_.unknowns)[which]
                                    : tangents.outputs()[rule.graph.stream_of(by)][which];
        }
        const Vector values = rule.values.run(variables);
        for (Index i = 0; i < rule.count(); ++i)
          visit({set, tangents, variables, i, set.factors[i] * values[i]});
      }
    }
  }

  /// Returns the gradient by the network's inputs.
  Vector add_gradient(const Residual& residual, double weight, Vector& sums) const {
    const ResidualRule& rule = *residual.set.rule;
    const auto& [variables, program] = rule.slopes[residual.number];
    const Vector slopes = program.run(residual.variables);
    Streams by_outputs(rule.graph.streams.size(), Vector(rule.graph.steps.back().width));
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      const auto& [kind, which, by] = rule.symbols[variables[i]];
      (kind == Symbol::Kind::unknown ? std::span(sums).last(spec_.unknowns)[which]
                                     : by_outputs[rule.graph.stream_of(by)][which]) +=
          weight * residual.set.factors[residual.number] * slopes[i];
    }
    return residual.tangents.backward(by_outputs, sums);
  }

  /// Each row ends at the diagonal.
  std::vector<Vector> gram_;
  std::vector<Vector> factor_;
};

}  // namespace

std::unique_ptr<LeastSquares> make_least_squares(FitSpec spec) {
  return std::make_unique<PlainFit>(std::move(spec));
}

}  // namespace sprintnn::reference
