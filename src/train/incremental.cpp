#include "train/incremental.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/fail.hpp"
#include "model/conformity.hpp"
#include "model/internals.hpp"
#include "model/prediction.hpp"
#include "train/settings.hpp"

namespace sprintnn {
namespace {

constexpr int kSteadyBatch = 256;

TrainerOptions trainer_options(const TrainOptions& options, const TargetEncoding& targets) {
  if (options.loss == Loss::expression)
    fail<OptionError>(
        "a loss that is an expression is scaled by all the rows, so it cannot learn a few at a time; use "
        "fit");
  // The model decides the loss, but for that of plain numbers.
  const bool is_free = loss_to_continue(targets, Loss::automatic) == Loss::squared &&
                       (options.loss == Loss::absolute || options.loss == Loss::huber);
  return {.learning_rate = options.learning_rate,
          .optimizer = options.optimizer,
          .momentum = options.momentum,
          .weight_decay = options.weight_decay,
          .loss = is_free ? options.loss : Loss::automatic,
          .label_smoothing = options.label_smoothing,
          .seed = options.seed,
          .execution = options.execution,
          .second_decay = options.second_decay,
          .epsilon = options.epsilon};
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

/// Adam's steps are about as long as its rate, however small the gradient. So after a finished training the
/// rate starts from 0, and stays in proportion to the error that these rows show.
std::function<double(Index)> careful_rate_share(const FittedModel& model, const Table& table,
                                                const EncodedTargets& encoded, const Execution& execution) {
  constexpr double kWarmUpSteps = 100;
  ScoredRows scored{
      std::vector<Index>(table.rows),
      predict_rows(model, table, {0, table.rows}, prediction_device(model, table, table.rows, execution))
          .values};
  std::iota(scored.rows.begin(), scored.rows.end(), 0);
  const double error =
      std::min(1.0, std::sqrt(ranking_loss(Loss::squared, model.targets, encoded, {}, scored)));
  return [error](Index step) { return error * std::min(1.0, static_cast<double>(step + 1) / kWarmUpSteps); };
}

}  // namespace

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

IncrementResult train_further(const Model& model, OptimizerMemory memory, bool follows_training,
                              const Dataset& data, const TrainOptions& options, double rate_share) {
  check_options(options);
  FittedModel fitted = Internals::fitted(model);
  const Dataset conforming = conformed(fitted, data);
  const Table& table = Internals::table(conforming);
  if (!follows_training) scale_new_features(fitted.input_map, table);
  fitted.targets.require_learnable(table);
  scale_new_targets(fitted.targets, table);
  const EncodedTargets encoded = fitted.targets.encode(table);
  if (!encoded.unseen.empty())
    fail<DataError>("{}: the model has no class '{}'", table.source, encoded.unseen.front());
  std::vector<float> weights;
  scale_to_mean_one(table.weights, weights);
  Pass pass{.batch = std::min<Index>(options.batch.value_or(kSteadyBatch), table.rows),
            .shuffle = options.shuffle};
  if (follows_training) pass.rate_share = careful_rate_share(fitted, table, encoded, options.execution);
  if (options.on_progress) pass.poll = [&] { options.on_progress({.epoch = 1, .epochs = 1}); };

  const TrainerOptions settings = trainer_options(options, fitted.targets);
  Learner learner(std::move(fitted), settings, std::move(memory));
  learner.set_learning_rate(rate_share * learner.learning_rate());
  learner.expect_gaps_of(table);
  try {
    const double loss = learner.learn(table.samples(encoded.classes, encoded.numbers, weights), pass);
    return {Internals::model(learner.model()), learner.memory(), loss};
  } catch (const DivergenceError&) {
    fail<DivergenceError>("Diverged: the loss grew without bound. Lower --lr");
  }
}

}  // namespace sprintnn
