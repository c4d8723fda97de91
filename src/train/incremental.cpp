#include "train/incremental.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "model/conformity.hpp"
#include "model/internals.hpp"
#include "model/prediction.hpp"
#include "train/settings.hpp"

namespace sprintnn {
namespace {

/// A run without an end cannot lower its rate, so these are below the peak rates of `train`.
constexpr double kSteadyRate = 1e-3;
constexpr double kSteadySgdRate = 1e-2;
constexpr int kSteadyBatch = 256;

LossFunction loss_for(const TargetEncoding& targets, Loss asked) {
  if (const std::optional<LossFunction> own = defining_loss(targets)) return *own;
  if (targets.link == Link::sigmoid) return Loss::binary_cross_entropy;
  if (targets.task() == Task::classify) return Loss::cross_entropy;
  return asked == Loss::absolute || asked == Loss::huber ? asked : Loss::squared;
}

std::vector<float> weights_of_mean_one(const Table& table) {
  std::vector<float> weights = table.weights;
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!weights.empty() && sum == 0) fail<DataError>("{}: every weight is 0", table.source);
  for (float& weight : weights) weight = static_cast<float>(weight / sum * static_cast<double>(table.rows));
  return weights;
}

OptimizerSchedule steady_schedule(const TrainOptions& options, std::size_t member) {
  return {.optimizer = options.optimizer,
          .peak_rate = options.learning_rate.value_or(options.optimizer == Optimizer::sgd ? kSteadySgdRate
                                                                                          : kSteadyRate),
          .momentum = options.momentum,
          .weight_decay = options.weight_decay.value_or(options.optimizer == Optimizer::adamw ? 0.01 : 0),
          .seed = options.seed + member};
}

/// Whether a number varies, and if so its root-mean-square distance from `constant` in the rows where it
/// does.
template <class Values>
std::optional<double> distance_from(double constant, const Values& values) {
  double squares = 0;
  Index count = 0;
  for (const double value : values) {
    if (std::isnan(value) || value == constant) continue;
    squares += (value - constant) * (value - constant);
    ++count;
  }
  return count > 0 ? std::optional(std::sqrt(squares / static_cast<double>(count))) : std::nullopt;
}

/// An input that was constant stays 0 at that value, so the rows before are predicted as they were.
void scale_new_features(InputMap& map, const Table& table) {
  for (int input = 0; input < map.inputs(); ++input) {
    const int feature = map.is_plain() ? input : map.source[input];
    if (map.scale[input] != 0 || table.types[feature].kind == ColumnKind::category || table.on_gpu) continue;
    const auto values = std::views::iota(Index{0}, table.rows) |
                        std::views::transform([&](Index row) { return table.value(row, feature); });
    if (const std::optional<double> distance = distance_from(map.shift[input], values))
      map.scale[input] = static_cast<float>(std::min<double>(1 / *distance, FLT_MAX));
  }
}

void scale_new_targets(TargetEncoding& targets, const Table& table) {
  constexpr Index kFewestForSpread = 8;
  for (std::size_t i = 0; i < targets.spreads.size() && table.targets.size() == targets.names.size(); ++i) {
    const auto [constant, deviation] = targets.spreads[i];
    if (deviation != 0) continue;
    const std::vector<double> values = targets.values_to_scale(table, i);
    const std::optional<double> distance = distance_from(constant, values);
    if (!distance) continue;
    const Spread own = spread_of(values);
    targets.scale(i, table.rows >= kFewestForSpread && own.deviation > 0 ? own : Spread{constant, *distance});
  }
}

/// Adam's steps are about as long as its rate, however small the gradient. So after a finished training the
/// rate starts from 0, and stays in proportion to the error that these rows show.
class RateShare {
 public:
  RateShare() = default;
  RateShare(const FittedModel& model, const Table& table, const EncodedTargets& encoded,
            const Execution& execution)
      : warm_up_steps_(100) {
    ScoredRows scored{
        std::vector<Index>(table.rows),
        predict_rows(model, table, {0, table.rows}, prediction_device(model, table, table.rows, execution))
            .values};
    std::iota(scored.rows.begin(), scored.rows.end(), 0);
    error_ = std::min(1.0, std::sqrt(ranking_loss(Loss::squared, model.targets, encoded, {}, scored)));
  }

  [[nodiscard]] StepValues applied_to(StepValues values, Index step) const {
    const auto share =
        static_cast<float>(error_ * std::min(1.0, static_cast<double>(step + 1) / warm_up_steps_));
    values.rate *= share;
    values.shrink *= share;
    return values;
  }

 private:
  double warm_up_steps_ = 1;
  double error_ = 1;
};

/// Returns the mean loss. `EpochCursor` would not do: it counts steps in epochs of one length.
double run_pass(Engine& engine, const OptimizerSchedule& schedule, const RateShare& share, Index first_step,
                Index rows, Index batch, Index steps_per_call, const TrainOptions& options) {
  const Index batches = ceil_div(rows, batch);
  RowOrder order{.count = rows};
  if (options.shuffle && batches > 1)
    order.shuffle = {static_cast<unsigned>(rows), random_key(schedule.seed, Stream::shuffle, first_step)};
  double loss = 0;
  std::vector<StepValues> values;
  for (Index done = 0; done < batches; done += std::ssize(values)) {
    values.resize(std::min(steps_per_call, batches - done));
    for (Index i = 0; i < std::ssize(values); ++i)
      values[i] = share.applied_to(schedule.values(first_step + done + i), first_step + done + i);
    loss += engine.train({order, done, values});
    if (options.on_progress) options.on_progress({.epoch = 1, .epochs = 1});
  }
  return loss / static_cast<double>(rows);
}

}  // namespace

Model untrained_model(const Dataset& data, TrainOptions options) {
  if (options.hidden.empty() && options.network.empty()) options.hidden = {128, 128};
  options.validation = 0;
  const TrainingData prepared(Internals::table(data), options, TrainingRules::first_rows);
  const Network network = first_job(prepared, options).network;
  std::vector<Member> members(options.members.value_or(1));
  for (std::size_t i = 0; i < members.size(); ++i)
    members[i] = {network, initial_parameters(network, options.seed + i)};
  return Internals::model(prepared.model_of(std::move(members)));
}

IncrementResult train_further(const Model& model, OptimizerMemory memory, const Dataset& data,
                              const TrainOptions& options) {
  // About a tenth of a second, so that the caller can interrupt.
  constexpr double kForwardMultiplyAddsPerCall = 1e9;
  check_options(options);
  FittedModel fitted = Internals::fitted(model);
  const Dataset conforming = conformed(fitted, data);
  const Table& table = Internals::table(conforming);
  if (!memory.follows_training) scale_new_features(fitted.input_map, table);
  fitted.targets.forget_errors();
  fitted.targets.require_learnable(table);
  scale_new_targets(fitted.targets, table);
  const InputMap map = input_map_for(fitted, table);
  const EncodedTargets encoded = fitted.targets.encode(table);
  if (!encoded.unseen.empty())
    fail<DataError>("{}: the model has no class '{}'", table.source, encoded.unseen.front());
  const std::vector<float> weights = weights_of_mean_one(table);
  const Training training{.loss = loss_for(fitted.targets, options.loss),
                          .optimizer = options.optimizer,
                          .label_smoothing = static_cast<float>(options.label_smoothing),
                          .batch = std::min<Index>(options.batch.value_or(kSteadyBatch), table.rows)};
  const Index steps = ceil_div(table.rows, training.batch);
  std::size_t parameters = 0;
  for (const Member& member : fitted.members) parameters += member.parameters.size();
  if (memory.moments.size() != 2 * parameters)
    memory = {0, std::vector<float>(2 * parameters), memory.follows_training};
  const RateShare share =
      memory.follows_training ? RateShare(fitted, table, encoded, options.execution) : RateShare();

  double loss = 0;
  std::span<float> moments = memory.moments;
  for (std::size_t index = 0; index < fitted.members.size(); ++index) {
    Member& member = fitted.members[index];
    const double step_cost = member.network.multiply_adds() * static_cast<double>(training.batch);
    const JobSize size{.training = true,
                       .multiply_adds = 3 * step_cost * static_cast<double>(steps),
                       .steps = static_cast<double>(steps),
                       .bytes = table.feature_bytes()};
    const auto engine = make_engine({member.network, map, training}, choose_device(options.execution, size));
    const std::size_t count = member.parameters.size();
    const std::array<std::span<float>, kStateParts> state{member.parameters, moments.first(count),
                                                          moments.subspan(count, count)};
    moments = moments.subspan(2 * count);
    for (int part = 0; part < kStateParts; ++part) engine->write(static_cast<State>(part), state[part]);
    engine->bind(table.samples(encoded.classes, encoded.numbers, weights));
    loss += run_pass(
        *engine, steady_schedule(options, index), share, memory.steps, table.rows, training.batch,
        static_cast<Index>(std::clamp(kForwardMultiplyAddsPerCall / step_cost, 1.0, 1024.0)), options);
    for (int part = 0; part < kStateParts; ++part) {
      std::ranges::copy(engine->read(static_cast<State>(part)), state[part].begin());
      if (!std::isfinite(loss) || !all_finite(state[part]))
        fail<DivergenceError>("Diverged: the loss grew without bound. Lower --lr");
    }
  }
  memory.steps += steps;
  loss /= static_cast<double>(fitted.members.size());
  return {Internals::model(std::move(fitted)), std::move(memory), loss};
}

}  // namespace sprintnn
