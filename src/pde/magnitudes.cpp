#include "pde/magnitudes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "train/levenberg_marquardt.hpp"

namespace sprintnn::pde {
namespace {

using expr::Expr;

/// Of those that are finite, since a trial solution may leave a function's domain.
double root_mean_square(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  return values.empty() ? 0 : std::sqrt(sum_of_squares(values) / static_cast<double>(values.size()));
}

/// Evaluates a group's expressions at some of its points, for made-up values of the outputs.
class Trial {
 public:
  Trial(const System& system, const Group& group, Sampler& sampler)
      : system_(system),
        sampler_(sampler),
        columns_(system.columns(group)),
        points_(sampler.draw(group, kPoints)) {}

  /// With each output at its mean, plus `share` of its deviation in noise.
  std::vector<double> values(const Expr& expression, std::span<const Spread> outputs, double share) {
    const std::vector<Symbol>& symbols = system_.symbols.all();
    std::vector<double> rows;
    for (std::size_t first = 0; first < points_.size(); first += columns_) {
      for (const auto& [kind, index, by] : symbols) {
        if (kind == Symbol::Kind::output) {
          const double noise = share * std::numbers::sqrt3 * (2 * sampler_.uniform() - 1);
          rows.push_back((by.empty() ? outputs[index].mean : 0) +
                         noise * outputs[index].deviation * wavenumber(by));
        } else if (kind == Symbol::Kind::unknown) {
          rows.push_back(std::next(system_.problem.unknowns.begin(), index)->second);
        } else {
          rows.push_back(index < columns_ ? points_[first + index] : 0);
        }
      }
    }
    return values_at(expression, rows, std::ssize(symbols));
  }

  /// The change in a residual for each unit of one output's deviation.
  double sensitivity(const Expr& residual, int output, std::span<const Spread> outputs) {
    double change = 0;
    for (const int variable : system_.symbols.in(residual, Symbol::Kind::output)) {
      const Symbol& symbol = system_.symbols.all()[variable];
      if (symbol.index != output) continue;
      const double slope = root_mean_square(values(partial_derivative(residual, variable), outputs, 1));
      change = std::hypot(change, slope * wavenumber(symbol.by));
    }
    return change;
  }

 private:
  static constexpr Index kPoints = 512;

  [[nodiscard]] double wavenumber(const Derivative& by) const {
    double product = 1;
    for (const int input : by)
      product *= std::numbers::pi / (system_.problem.inputs[input].high - system_.problem.inputs[input].low);
    return product;
  }

  const System& system_;
  Sampler& sampler_;
  int columns_;
  std::vector<double> points_;
};

std::vector<Spread> spreads_of_given_values(const System& system, std::span<Trial> trials) {
  std::vector<Spread> spreads(system.outputs());
  std::vector<std::vector<double>> given(system.outputs());
  for (std::size_t group = 0; group < trials.size(); ++group) {
    for (const Expr& residual : system.groups[group].residuals) {
      const std::vector<int> variables = system.symbols.in(residual, Symbol::Kind::output);
      const Symbol& symbol = system.symbols.all()[variables.front()];
      const Expr slope = partial_derivative(residual, variables.front());
      if (variables.size() > 1 || !symbol.by.empty() || !slope.is_constant()) continue;
      std::ranges::copy_if(trials[group].values(-residual / slope, spreads, 0),
                           std::back_inserter(given[symbol.index]),
                           [](double value) { return std::isfinite(value); });
    }
  }
  for (std::size_t output = 0; output < given.size(); ++output) {
    if (!given[output].empty()) spreads[output] = spread_of(given[output]);
  }
  return spreads;
}

/// An output must vary by at least as much as it takes to cancel what its mean alone leaves of a residual.
std::vector<Spread> widened_by_sources(const System& system, std::span<Trial> trials,
                                       std::vector<Spread> spreads) {
  std::vector<Spread> assumed = spreads;
  for (Spread& spread : assumed) {
    if (spread.deviation == 0) spread.deviation = spread.mean != 0 ? std::abs(spread.mean) : 1;
  }
  for (std::size_t group = 0; group < trials.size(); ++group) {
    for (const Expr& residual : system.groups[group].residuals) {
      const double source = root_mean_square(trials[group].values(residual, assumed, 0));
      std::vector<double> changes(spreads.size());
      for (int output = 0; output < system.outputs(); ++output)
        changes[output] = trials[group].sensitivity(residual, output, assumed) * assumed[output].deviation;
      const double share = source / std::sqrt(sum_of_squares(changes));
      for (std::size_t output = 0; std::isfinite(share) && output < spreads.size(); ++output) {
        if (changes[output] > 0)
          spreads[output].deviation = std::max(spreads[output].deviation, share * assumed[output].deviation);
      }
    }
  }
  // What rounding leaves of a source of 0 is no guide.
  for (std::size_t output = 0; output < spreads.size(); ++output) {
    if (spreads[output].deviation < 1e-12 * assumed[output].deviation) spreads[output] = assumed[output];
  }
  return spreads;
}

}  // namespace

Magnitudes::Magnitudes(const System& system, Sampler& sampler) {
  std::vector<Trial> trials;
  trials.reserve(system.groups.size());
  for (const Group& group : system.groups) trials.emplace_back(system, group, sampler);
  outputs = widened_by_sources(system, trials, spreads_of_given_values(system, trials));
  for (std::size_t group = 0; group < trials.size(); ++group) {
    std::vector<double>& sizes = residuals.emplace_back();
    for (const Expr& residual : system.groups[group].residuals) {
      double size = 0;
      for (int output = 0; output < system.outputs(); ++output)
        size = std::hypot(size,
                          trials[group].sensitivity(residual, output, outputs) * outputs[output].deviation);
      sizes.push_back(std::isnormal(size) ? size : 1);
    }
  }
}

}  // namespace sprintnn::pde
