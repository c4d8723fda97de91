#include "tools/bench/equation_benchmark.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "pde/collocation.hpp"
#include "tools/bench/median_time.hpp"
#include "train/levenberg_marquardt.hpp"

namespace sprintnn::bench {
namespace {

void check_residuals(const EquationWorkload& workload, pde::Collocation& timed, const pde::System& system,
                     const std::vector<double>& point) {
  const std::vector<double> rows = timed.sampler().draw(system.groups.front(), 64);
  pde::Collocation reference(system, 0);
  reference.start_fit({.device = "reference"}, 0);
  std::vector<double> errors = reference.residuals_at(point, rows);
  const double size = sum_of_squares(errors);
  std::ranges::transform(errors, timed.residuals_at(point, rows), errors.begin(), std::minus());
  if (!(sum_of_squares(errors) < 1e-16 * size))
    fail<Error>("{}: the residuals differ from the reference's, so no time is given", workload.name);
}

}  // namespace

const EquationWorkload* find_equation_workload(std::string_view name) {
  static constexpr std::array kWorkloads{
      EquationWorkload{"burgers20", "dense:20,tanh,dense:20,tanh,dense:20,tanh", 2560},
      EquationWorkload{"burgers64", "dense:64,tanh,dense:64,tanh,dense:64,tanh,dense:64,tanh", 8192}};
  const auto* const found = std::ranges::find(kWorkloads, name, &EquationWorkload::name);
  return found != kWorkloads.end() ? &*found : nullptr;
}

double time_adam_step(const EquationWorkload& workload, const Execution& execution) {
  constexpr int kBatches = 8;
  const PdeProblem problem{.inputs = {{"x", -1, 1}, {"t", 0, 1}},
                           .outputs = {"u"},
                           .constants = {{"nu", 0.01 * std::numbers::inv_pi}},
                           .equations = {"u_t + u*u_x = nu*u_xx"},
                           .form = {{"u", "-sin(pi*x) + t*(1 - x^2)*net"}},
                           .network = std::string(workload.network)};
  const pde::System system(problem);
  pde::Collocation collocation(system, 0);
  collocation.start_fit(execution, 0);
  const std::vector<Index> batches = collocation.draw_batches(kBatches, workload.points);
  LeastSquares& fit = collocation.fit();
  fit.bind(collocation.sets());
  AdamState state{collocation.first_point()};
  const double first_loss = sum_of_squares(fit.residuals(state.point));
  const std::vector rates(collocation.device().kind == ChosenDevice::Kind::cuda ? 512 : kBatches, 1e-3);
  const double time = median_microseconds(std::ssize(rates), [&] { fit.descend(state, batches, rates); });
  check_fall(workload.name, first_loss, sum_of_squares(fit.residuals(state.point)));
  check_residuals(workload, collocation, system, state.point);
  return time;
}

}  // namespace sprintnn::bench
