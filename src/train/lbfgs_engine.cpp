#include "train/lbfgs_engine.hpp"

#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "train/solver_options.hpp"

namespace sprintnn {
namespace {

/// The gradient is summed over batches of this size, so that the activations' memory does not grow with the
/// rows.
constexpr Index kRowsInGradientBatch = 1024;

void require_one_loss(const MemberJob& job) {
  const auto drops = [](const Node& node) { return node.as<node::Dropout>() != nullptr; };
  if (std::ranges::any_of(job.network.nodes(), drops))
    fail<OptionError>("L-BFGS cannot train a network with dropout; remove that, or use Adam");
  if (job.training.shift > 0)
    fail<OptionError>("L-BFGS cannot train on randomly shifted pictures; drop --shift");
}

}  // namespace

LbfgsEngine::LbfgsEngine(EngineSpec spec, const ChosenDevice& device, const MemberJob& job)
    : job_(job), batch_(std::min(job.rows.training.count, kRowsInGradientBatch)) {
  require_one_loss(job);
  require_memory(LbfgsMinimizer::kVectors * job.network.parameter_count() * sizeof(float));
  spec.training = job.training;
  spec.training->optimizer = kGradientOnly;
  spec.training->batch = batch_;
  spec.planned_steps *= ceil_div(job.rows.training.count, batch_);
  device_ = make_engine(std::move(spec), device);
}

FullBatchEngine::Status LbfgsEngine::status() const {
  if (!minimizer_ || minimizer_->status() == LbfgsMinimizer::Status::running) return Status::running;
  return minimizer_->status() == LbfgsMinimizer::Status::converged ? Status::converged : Status::stopped;
}

void LbfgsEngine::write_state(State part, std::span<const float> values) {
  device_->write(part, values);
  minimizer_.reset();
}

double LbfgsEngine::train_steps(const Steps& steps) {
  const OptimizerSchedule& schedule = job_.schedule;
  if (!minimizer_) {
    minimizer_.emplace([this](auto weights, auto gradient) { return evaluate(weights, gradient); },
                       device_->read(State::weights), schedule.tolerance.value_or(kUsualTolerance),
                       schedule.max_evaluations.value_or(std::numeric_limits<int>::max()));
  }
  double losses = 0;
  for (std::size_t step = 0; step < steps.values.size(); ++step) {
    minimizer_->iterate();
    losses += minimizer_->value() - penalty(minimizer_->point());
  }
  // The device holds the last point that was tried, which may have been rejected.
  device_->write(State::weights, minimizer_->point());
  return losses * static_cast<double>(job_.rows.training.count);
}

double LbfgsEngine::evaluate(std::span<const float> weights, std::span<float> gradient) {
  const Index rows = job_.rows.training.count;
  device_->write(State::weights, weights);
  std::ranges::fill(gradient, 0.0F);
  double loss = add_batches(0, rows / batch_, batch_, gradient);
  if (rows % batch_ != 0) loss += add_batches(rows / batch_, 1, rows % batch_, gradient);
  for (const Parameter& parameter : job_.network.parameters()) {
    const auto decay = static_cast<float>(job_.schedule.weight_decay * parameter.update.decay_factor);
    const bool frozen = parameter.update.rate_factor == 0;
    for (Index i = parameter.offset; i < parameter.offset + parameter.count; ++i)
      gradient[i] = frozen ? 0 : gradient[i] + decay * weights[i];
  }
  return loss + penalty(weights);
}

double LbfgsEngine::add_batches(Index first, Index count, Index rows_in_each, std::span<float> gradient) {
  // With momentum, the first moments sum the batches' mean gradients.
  StepValues summing{};
  summing.first_decay = 1;
  const RowOrder& rows = job_.rows.training;
  device_->write(State::first_moments, std::vector<float>(gradient.size()));
  const double losses = device_->train({rows, first, std::vector<StepValues>(count, summing)});
  const std::vector<float> sums = device_->read(State::first_moments);
  const double share = static_cast<double>(rows_in_each) / static_cast<double>(rows.count);
  for (std::size_t i = 0; i < sums.size(); ++i) gradient[i] += static_cast<float>(share * sums[i]);
  return losses / static_cast<double>(rows.count);
}

double LbfgsEngine::penalty(std::span<const float> weights) const {
  double sum = 0;
  for (const Parameter& parameter : job_.network.parameters()) {
    if (parameter.update.rate_factor == 0) continue;
    for (const double weight : weights.subspan(parameter.offset, parameter.count))
      sum += parameter.update.decay_factor * weight * weight;
  }
  return job_.schedule.weight_decay * sum / 2;
}

}  // namespace sprintnn
