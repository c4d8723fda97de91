#include "train/learner.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "devices/devices.hpp"
#include "model/input_encoding.hpp"
#include "net/coordinates.hpp"
#include "train/solver_options.hpp"

namespace sprintnn {
namespace {

/// A run without an end cannot lower its rate, so these are below the peak rates of `train`.
constexpr double kSteadyRate = 1e-3;
constexpr double kSteadySgdRate = 1e-2;

double checked_amount(const char* name, double value) {
  if (!(value >= 0 && std::isfinite(value))) fail<OptionError>("{} must be 0 or more, not {}", name, value);
  return value;
}

double checked_share(const char* name, double value) {
  // In float32, as the kernels see it.
  if (!(value >= 0 && static_cast<float>(value) < 1))
    fail<OptionError>("{} must be at least 0 and below 1, not {}", name, value);
  return value;
}

OptimizerSchedule steady_schedule(const TrainerOptions& options, const Network& network) {
  if (is_full_batch(options.optimizer))
    fail<OptionError>("{} needs the same rows in every step; use another optimizer, or fine_tune",
                      title_of(options.optimizer));
  if ((options.second_decay || options.epsilon) && !is_adam(options.optimizer))
    fail<OptionError>("second_decay and epsilon are for Adam and AdamW; leave them unset");
  const double usual_rate = !is_adam(options.optimizer)                                 ? kSteadySgdRate
                            : coordinate_encoding(network) == CoordinateEncoding::siren ? kSteadySirenRate
                                                                                        : kSteadyRate;
  const double usual_decay = options.optimizer == Optimizer::adamw ? 0.01 : 0;
  const OptimizerSchedule usual;
  const double epsilon = options.epsilon.value_or(usual.epsilon);
  if (!(epsilon >= FLT_MIN && epsilon <= FLT_MAX))
    fail<OptionError>("epsilon must be above 0 and finite in float32, not {}", epsilon);
  return {.optimizer = options.optimizer,
          .peak_rate = checked_amount("learning_rate", options.learning_rate.value_or(usual_rate)),
          .momentum = checked_share("momentum", options.momentum),
          .weight_decay = checked_amount("weight_decay", options.weight_decay.value_or(usual_decay)),
          .seed = options.seed,
          .second_decay = checked_share("second_decay", options.second_decay.value_or(usual.second_decay)),
          .epsilon = epsilon};
}

[[noreturn]] void fail_steps_diverged() {
  fail<DivergenceError>(
      "Diverged: the loss grew without bound. Start again with a lower learning_rate, and check the rows for "
      "values far outside the training data");
}

}  // namespace

void require_layers_to_train(const FittedModel& model) {
  for (const Member& member : model.members) {
    if (std::ranges::none_of(member.network.nodes(), &Node::has_weights))
      fail<OptionError>("the model has no dense or convolutional layer, and so nothing to train");
  }
}

Learner::Learner(FittedModel model, const TrainerOptions& options, OptimizerMemory memory)
    : model_(std::move(model)),
      memory_(std::move(memory)),
      input_map_(model_.input_map),
      options_(options),
      loss_(loss_to_continue(model_.targets, options.loss)),
      schedule_(steady_schedule(options, model_.members.front().network)),
      decoded_(model_.targets.columns().size()) {
  if (checked_share("label_smoothing", options.label_smoothing) > 0 &&
      !takes_classes(model_.targets, loss_.kind))
    fail<OptionError>(
        "label_smoothing is for one class a row, which the model does not predict; leave it at 0");
  model_.targets.forget_errors();
  require_layers_to_train(model_);
  std::size_t parameters = 0;
  for (const Member& member : model_.members) parameters += member.parameters.size();
  if (memory_.moments.size() != 2 * parameters) memory_ = {0, std::vector<float>(2 * parameters)};
  // So that a device that is absent fails here, and not in the first step.
  choose_device(options.execution,
                {.training = true, .needs_float32 = needs_float32(model_.members.front().network)});
}

void Learner::expect_gaps_of(const Table& table) {
  if (!input_map_.is_plain() || !table.has_missing()) return;
  drop_engines();
  input_map_ = allowing_missing(input_map_);
}

void Learner::set_learning_rate(double rate) { schedule_.peak_rate = checked_amount("learning_rate", rate); }

double Learner::learn(const Samples& samples, const Pass& pass) {
  if (samples.rows == 0) fail<DataError>("a step needs at least one row");
  if (engines_.empty() || pass.batch > batch_) make_engines(samples, pass);
  double loss = 0;
  for (std::size_t member = 0; member < engines_.size(); ++member)
    loss += learn_member(member, samples, pass);
  memory_.steps += ceil_div(samples.rows, batch_);
  if (!std::isfinite(loss)) fail_steps_diverged();
  return loss / static_cast<double>(engines_.size());
}

/// `EpochCursor` would not do: it counts steps in epochs of one length.
double Learner::learn_member(std::size_t member, const Samples& samples, const Pass& pass) {
  // About a tenth of a second, so that the caller can interrupt.
  constexpr double kForwardMultiplyAddsPerCall = 1e9;
  OptimizerSchedule schedule = schedule_;
  schedule.seed += member;
  const Index batches = ceil_div(samples.rows, batch_);
  const double step_cost = model_.members[member].network.multiply_adds() * static_cast<double>(batch_);
  const auto steps_per_call =
      static_cast<Index>(std::clamp(kForwardMultiplyAddsPerCall / step_cost, 1.0, 1024.0));
  RowOrder order{.count = samples.rows};
  if (pass.shuffle && batches > 1)
    order.shuffle = {static_cast<unsigned>(samples.rows),
                     random_key(schedule.seed, Stream::shuffle, memory_.steps)};
  engines_[member]->bind(samples);
  double loss = 0;
  for (Index done = 0; done < batches; done += std::ssize(values_)) {
    values_.resize(std::min(steps_per_call, batches - done));
    for (Index step = memory_.steps + done; StepValues & values : values_) {
      const auto share = static_cast<float>(pass.rate_share ? pass.rate_share(step) : 1);
      values = schedule.values(step++);
      values.rate *= share;
      values.shrink *= share;
    }
    loss += engines_[member]->train({order, done, values_});
    if (pass.poll) pass.poll();
  }
  return loss / static_cast<double>(samples.rows);
}

void Learner::drop_engines() {
  if (engines_.empty()) return;
  OptimizerMemory remembered = memory();
  model_ = model();
  memory_ = std::move(remembered);
  engines_.clear();
}

void Learner::make_engines(const Samples& samples, const Pass& pass) {
  drop_engines();
  // An engine also takes fewer rows. Doubling spares a caller whose batches keep growing most new engines.
  const Index batch = pass.batch > batch_ ? std::max(pass.batch, 2 * batch_) : batch_;
  std::optional<Training> training;
  if (batch > 0) {
    training = {.loss = loss_,
                .optimizer = options_.optimizer,
                .label_smoothing = static_cast<float>(options_.label_smoothing),
                .batch = batch};
  }
  const double steps =
      pass.batch > 0 ? pass.expected_passes * static_cast<double>(ceil_div(samples.rows, pass.batch)) : 0;
  std::vector<std::unique_ptr<Engine>> engines;
  std::span<const float> moments = memory_.moments;
  for (const Member& member : model_.members) {
    const JobSize size{
        .training = training.has_value(),
        .multiply_adds = 3 * member.network.multiply_adds() * static_cast<double>(pass.batch) * steps,
        .steps = steps,
        .bytes =
            pass.expected_passes * static_cast<double>(samples.floats.size_bytes() + samples.bytes.size()),
        .needs_float32 = needs_float32(member.network)};
    Engine& engine = *engines.emplace_back(
        make_engine({member.network, input_map_, training}, choose_device(options_.execution, size)));
    engine.write(State::weights, member.parameters);
    for (const State part : {State::first_moments, State::second_moments}) {
      if (training) engine.write(part, moments.first(member.parameters.size()));
      moments = moments.subspan(member.parameters.size());
    }
  }
  engines_ = std::move(engines);
  batch_ = batch;
}

std::vector<float> Learner::read(std::size_t member, State part) const {
  std::vector<float> values = engines_[member]->read(part);
  if (!all_finite(values)) fail_steps_diverged();
  return values;
}

FittedModel Learner::model() const {
  FittedModel model = model_;
  for (std::size_t member = 0; member < engines_.size(); ++member)
    model.members[member].parameters = read(member, State::weights);
  return model;
}

OptimizerMemory Learner::memory() const {
  if (engines_.empty() || batch_ == 0) return memory_;
  OptimizerMemory memory{memory_.steps};
  for (std::size_t member = 0; member < engines_.size(); ++member) {
    for (const State part : {State::first_moments, State::second_moments})
      std::ranges::copy(read(member, part), std::back_inserter(memory.moments));
  }
  return memory;
}

}  // namespace sprintnn
