#include "train/lm_engine.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "expr/encoding.hpp"

namespace sprintnn {
namespace {

void require_least_squares(const TrainingData& data, const MemberJob& job) {
  if (data.loss != Loss::squared)
    fail<OptionError>("Levenberg-Marquardt needs the squared loss, and not {}; use --optimizer lbfgs",
                      name_of(data.loss.kind));
  if (const Index count = count_learned(job.network); count > kMostLmParameters) {
    fail<OptionError>(
        "the network has {} parameters, and Levenberg-Marquardt takes at most {}; make it smaller, or use "
        "--optimizer lbfgs",
        count, kMostLmParameters);
  }
  if (!data.table.derivatives.empty() &&
      (!data.inputs.map.is_plain() || data.targets.link != Link::identity)) {
    fail<DataError>(
        "{}: derivatives need features that are all numbers, with none missing; check the columns, and drop "
        "--bins, --scaling and --target-transform",
        data.table.source);
  }
}

/// A row holds the network's inputs, a goal for each residual, and the root of its weight. The residuals are
/// those of the outputs and then those of the known derivatives.
ResidualRule rule_of_table(const TrainingData& data, const MemberJob& job) {
  require_least_squares(data, job);
  SymbolTable symbols;
  std::vector<expr::Expr> residuals;
  residuals.reserve(job.network.outputs() + data.table.derivatives.size());
  for (int output = 0; output < job.network.outputs(); ++output) residuals.push_back(symbols.output(output));
  for (const KnownDerivative& known : data.table.derivatives)
    residuals.push_back(symbols.output(known.target, {known.feature}));
  int column = job.network.inputs();
  const int last = column + static_cast<int>(residuals.size());
  const expr::Expr root_of_weight = symbols.column(last);
  for (expr::Expr& residual : residuals) residual = root_of_weight * (residual - symbols.column(column++));
  return {job.network, last + 1, symbols, residuals};
}

std::vector<double> rows_of_table(const TrainingData& data, const MemberJob& job) {
  const InputMap& map = data.inputs.map;
  const int outputs = job.network.outputs();
  std::vector<double> rows;
  for (Index i = 0; i < job.rows.training.count; ++i) {
    const Index row = job.rows.training[i];
    const std::vector<float> features = data.table.copy_features({.first = row, .count = 1});
    for (int input = 0; input < map.inputs(); ++input)
      rows.push_back(encode_input<double>(map, features.data(), input));
    std::copy_n(&data.encoded.numbers[row * outputs], outputs, std::back_inserter(rows));
    for (const auto& [target, feature, values] : data.table.derivatives) {
      const double unit = data.targets.spreads[target].deviation * map.scale[feature];
      rows.push_back(unit != 0 ? values[row] / unit : 0);
    }
    rows.push_back(data.weights.empty() ? 1 : std::sqrt(data.weights[row]));
  }
  return rows;
}

/// The residuals sum over the rows and the outputs, where the loss that the decay belongs to is their mean.
std::vector<double> penalties_of(const MemberJob& job) {
  const double terms = static_cast<double>(job.rows.training.count) * job.network.outputs();
  std::vector<double> penalties;
  for (const Parameter& parameter : job.network.parameters()) {
    if (job.schedule.weight_decay == 0 || !parameter.learns()) continue;
    penalties.insert(penalties.end(), parameter.count,
                     terms * job.schedule.weight_decay * parameter.update.decay_factor / 2);
  }
  return penalties;
}

}  // namespace

LmEngine::LmEngine(const TrainingData& data, const MemberJob& job, const ChosenDevice& device)
    : job_(job),
      device_(device),
      rule_(rule_of_table(data, job)),
      rows_{&rule_, rows_of_table(data, job)},
      predictor_(make_engine({job.network, data.inputs.map, {}, std::max<Index>(job.rows.held_out.count, 1)},
                             device)) {}

void LmEngine::write_state(State part, std::span<const float> values) {
  if (part != State::weights) return;
  predictor_->write(part, values);
  fit_ = make_least_squares(
      {{values.begin(), values.end()}, InputScaling::none(job_.network.inputs()), {&rule_}}, device_);
  minimizer_.emplace(*fit_, fit_->first_point(), penalties_of(job_));
}

std::vector<float> LmEngine::read_state(State part) {
  return part == State::weights ? predictor_->read(part) : std::vector<float>(job_.network.parameter_count());
}

double LmEngine::train_steps(const Steps& steps) {
  LevenbergMarquardt& minimizer = minimizer_.value();
  const int outputs = job_.network.outputs();
  double losses = 0;
  for (std::size_t step = 0; step < steps.values.size(); ++step) {
    converged_ = !minimizer.iterate({&rows_, 1});
    for (Index row = 0; row < rows_.row_count(); ++row)
      losses += sum_of_squares(std::span(minimizer.residuals()).subspan(row * rule_.count(), outputs));
  }
  predictor_->write(State::weights, fit_->parameters_at(minimizer.point()));
  return losses / outputs;
}

}  // namespace sprintnn
