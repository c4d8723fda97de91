#include "pde/collocation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "train/levenberg_marquardt.hpp"

namespace sprintnn::pde {
namespace {

using expr::Expr;

constexpr double kMostWeight = 1e4;

/// An unknown is learnt as a multiple of this, so that its units do not matter.
double unit_of(double start) { return start != 0 ? std::abs(start) : 1; }

double mean_relative_square(std::span<const PdeResult::Residual> residuals) {
  double sum = 0;
  for (const PdeResult::Residual& residual : residuals) sum += residual.relative * residual.relative;
  return sum / static_cast<double>(residuals.size());
}

}  // namespace

Collocation::Collocation(const System& system, std::uint64_t seed)
    : system_(system),
      sampler_(system, seed),
      magnitudes_(system, sampler_),
      model_(first_solution(system, magnitudes_, seed)),
      symbols_(system.symbols),
      weights_(system.groups.size(), 1) {
  if (const Index count = count_learned(model_.members.front().network); count > kMostLmParameters)
    fail<OptionError>("it has {} parameters, and the limit is {}; make it smaller", count, kMostLmParameters);
  for (const Group& group : system.groups)
    sets_.push_back({&rules_.emplace_back(rule_for(system.columns(group), group.residuals))});
  std::vector<Expr> outputs;
  outputs.reserve(system.outputs());
  for (int output = 0; output < system.outputs(); ++output) outputs.push_back(symbols_.output(output));
  rules_.push_back(rule_for(system.inputs(), outputs));
}

void Collocation::start_fit(const Execution& execution, int iterations) {
  const auto& [network, parameters] = model_.members.front();
  const InputMap& map = model_.input_map;
  FitSpec spec{{parameters.begin(), parameters.end()},
               {{map.shift.begin(), map.shift.end()}, {map.scale.begin(), map.scale.end()}},
               {},
               sets_.size(),
               static_cast<int>(system_.problem.unknowns.size())};
  for (const ResidualRule& rule : rules_) spec.rules.push_back(&rule);
  const Group& equations = system_.groups.front();
  device_ = choose_device(
      execution, size_of_lm(count_learned(network), rows_to_fit(equations) * std::ssize(equations.residuals),
                            iterations));
  fit_ = make_least_squares(std::move(spec), device_);
}

ResidualRule Collocation::rule_for(int columns, std::vector<Expr> residuals) const {
  for (Expr& residual : residuals) {
    residual = substitute(residual, [&](int variable) {
      const auto& [kind, index, by] = symbols_.all()[variable];
      Expr own = Expr::variable(variable);
      if (kind == Symbol::Kind::column) return own;
      if (kind == Symbol::Kind::unknown)
        return unit_of(std::next(system_.problem.unknowns.begin(), index)->second) * own;
      const auto [mean, deviation] = model_.targets.spreads[index];
      return deviation * own + (by.empty() ? mean : 0);
    });
  }
  return {model_.members.front().network, columns, symbols_, residuals};
}

Collocation::Vector Collocation::first_point() const {
  Vector point = fit_->first_point();
  for (std::size_t i = point.size() - system_.problem.unknowns.size();
       const auto& [name, start] : system_.problem.unknowns)
    point[i++] = start / unit_of(start);
  return point;
}

std::map<std::string, double> Collocation::unknowns_at(const Vector& point) const {
  std::map<std::string, double> unknowns = system_.problem.unknowns;
  for (std::size_t i = point.size() - unknowns.size(); auto& [name, value] : unknowns)
    value = unit_of(value) * point[i++];
  return unknowns;
}

FittedModel Collocation::model_at(const Vector& point) {
  FittedModel model = model_;
  model.members.front().parameters = fit_->parameters_at(point);
  return model;
}

/// With few more residuals than parameters, a fit could pass through the points and err between them.
Index Collocation::rows_to_fit(const Group& group) const {
  constexpr Index kMostDataRows = 10000;
  if (group.kind == Group::Kind::data) return kMostDataRows;
  const Index parameters = model_.members.front().network.parameter_count();
  if (group.kind == Group::Kind::condition) return std::max<Index>(100, parameters * system_.inputs() / 12);
  return std::max<Index>(500, parameters * (system_.inputs() + 2) / 2 / std::ssize(group.residuals));
}

void Collocation::set_rows(std::size_t group, Vector rows, Index batch) {
  ResidualRows& set = sets_[group];
  set.rows = std::move(rows);
  const double each = std::sqrt(
      weights_[group] / static_cast<double>((batch > 0 ? batch : set.row_count()) * set.rule->count()));
  for (std::size_t i = 0; i < set.factors.size(); ++i)
    set.factors[i] = each / magnitudes_.residuals[group][i];
}

std::vector<Index> Collocation::draw_batches(int steps, Index equation_rows) {
  std::vector<Index> batches;
  for (const Group& group : system_.groups) {
    const Index wanted = group.kind == Group::Kind::condition ? equation_rows / 8 : equation_rows;
    Vector rows = sampler_.draw(group, wanted);
    const Index batch = std::ssize(rows) / system_.columns(group);
    for (int step = 1; step < steps && batch == wanted; ++step)
      std::ranges::copy(sampler_.draw(group, wanted), std::back_inserter(rows));
    set_rows(batches.size(), std::move(rows), batch);
    batches.push_back(batch);
  }
  return batches;
}

Collocation::Vector Collocation::residuals_of(const ResidualRows& rows, const Vector& point) {
  fit_->bind({&rows, 1});
  return fit_->residuals(point);
}

Check Collocation::draw_where_it_errs(const Vector& point) {
  constexpr Index kPoolFactor = 6;
  Check check;
  std::vector<Vector> chosen;
  for (std::size_t group = 0; group < sets_.size(); ++group) {
    const Group& own = system_.groups[group];
    const ResidualRows pool{&rules_[group], sampler_.draw(own, kPoolFactor * rows_to_fit(own))};
    const Vector residuals = residuals_of(pool, point);
    require_finite(group, pool, residuals);
    const std::size_t count = own.residuals.size();
    const auto rows = static_cast<double>(pool.row_count());
    Vector squares(count);
    Vector chances(pool.row_count());
    for (std::size_t i = 0; i < residuals.size(); ++i) {
      squares[i % count] += residuals[i] * residuals[i];
      chances[i / count] += std::abs(residuals[i]) / magnitudes_.residuals[group][i % count];
    }
    // Half of the chance is spread evenly. For data all of it is, or its noise would draw the fit.
    const double mean = std::accumulate(chances.begin(), chances.end(), 0.0) / rows;
    for (double& chance : chances)
      chance = own.kind == Group::Kind::data || mean == 0 ? 1 : 1 + chance / mean;
    chosen.push_back(sampler_.choose(pool.rows, chances, rows_to_fit(own)));

    std::vector<PdeResult::Residual>& figures = check.groups.emplace_back();
    for (std::size_t i = 0; i < count; ++i) {
      const double absolute = std::sqrt(squares[i] / rows);
      figures.push_back({own.names[i], absolute, absolute / magnitudes_.residuals[group][i]});
      if (own.kind != Group::Kind::data)
        check.relative_residual = std::max(check.relative_residual, figures.back().relative);
    }
    if (own.kind == Group::Kind::equations)
      check.residual = std::sqrt(sum_of_squares(residuals) / static_cast<double>(residuals.size()));
    check.score = std::hypot(check.score, std::sqrt(mean_relative_square(figures)));
  }
  if (balances_) balance(check);
  for (std::size_t group = 0; group < sets_.size(); ++group) set_rows(group, std::move(chosen[group]));
  return check;
}

void Collocation::require_finite(std::size_t group, const ResidualRows& pool, const Vector& residuals) const {
  const auto bad = std::ranges::find_if_not(residuals, [](double value) { return std::isfinite(value); });
  if (bad == residuals.end()) return;
  const Index at = bad - residuals.begin();
  const Index first = at / pool.rule->count() * pool.rule->columns;
  std::string place;
  for (int input = 0; input < system_.inputs(); ++input)
    place += fmt::format("{}{} = {:.6g}", input > 0 ? ", " : "", system_.problem.inputs[input].name,
                         pool.rows[first + input]);
  fail<DivergenceError>(
      "{}: {} has no finite value at {}; check for a division by 0 or a root or logarithm of a negative "
      "number there. A form such as exp(net) keeps an output above 0",
      system_.problem.source, in_quotes(system_.groups[group].names[at % pool.rule->count()]), place);
}

/// Each weight moves towards that at which its group's loss would equal the equations'. None falls below the
/// equations' own, since those could otherwise be met by a solution that ignores the group.
void Collocation::balance(const Check& check) {
  constexpr double kPace = 0.3;
  const double equations = mean_relative_square(check.groups.front());
  for (std::size_t group = 1; group < weights_.size(); ++group) {
    const double ratio = equations / (weights_[group] * mean_relative_square(check.groups[group]));
    if (std::isnormal(ratio))
      weights_[group] = std::clamp(weights_[group] * std::pow(ratio, kPace), 1.0, kMostWeight);
  }
}

void Collocation::insist_on_conditions() {
  std::fill(weights_.begin() + 1, weights_.end(), kMostWeight);
  balances_ = false;
}

Collocation::Vector Collocation::outputs_at(const Vector& point, Vector rows) {
  return residuals_of({&rules_.back(), std::move(rows)}, point);
}

Collocation::Vector Collocation::residuals_at(const Vector& point, Vector rows) {
  return residuals_of({&rules_.front(), std::move(rows)}, point);
}

}  // namespace sprintnn::pde
