#include "sprintnn/train.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "train/epoch_runner.hpp"
#include "train/internals.hpp"
#include "train/metrics.hpp"
#include "train/settings.hpp"
#include "train/validation.hpp"

namespace sprintnn {
namespace {

/// Targets are scaled, so a sane loss is near 1. Adam can hold one far above this without ever overflowing.
constexpr double kDivergedLoss = 1e4;

/// The model file is JSON, so a name that is not UTF-8 must stop us now and not after training.
void require_utf8(const Table& table, const std::vector<std::string>& names) {
  const auto bad = std::ranges::find_if_not(names, is_utf8);
  if (bad != names.end())
    fail<DataError>("{}: {} is not UTF-8 text; save the file as UTF-8", table.source, in_quotes(*bad));
}

FittedModel untrained_model(const Table& table, const TrainOptions& options, const Settings& settings) {
  FittedModel model;
  model.schema = {table.header, table.roles, table.types};
  model.scaling = fit_feature_scaling(table);
  model.targets = TargetEncoding::fit(table, settings.task, settings.training.loss);
  for (const auto* names : {&model.schema.header.names, &model.targets.names, &model.targets.classes})
    require_utf8(table, *names);
  model.network = network_for(options, table, model.targets.outputs());
  model.parameters = initial_parameters(model.network, options.seed);
  return model;
}

/// Scaled to a mean of 1, so that their unit does not change the effective rate.
std::vector<float> relative_weights(const Table& table) {
  std::vector<float> weights = table.weights;
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!weights.empty() && sum == 0) fail<DataError>("{}: every weight is 0; check --weight", table.source);
  for (float& weight : weights) weight = static_cast<float>(weight * static_cast<double>(table.rows) / sum);
  return weights;
}

bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

class TrainingRun {
 public:
  TrainingRun(const Table& table, const TrainOptions& options)
      : table_(table),
        options_(options),
        settings_(settle(options, table)),
        model_(untrained_model(table, options, settings_)),
        targets_(model_.targets.encode(table)),
        weights_(relative_weights(table)),
        samples_{table.rows, table.floats, table.bytes, targets_.classes, targets_.numbers, weights_},
        device_(choose_device(options.execution, job_size())),
        engine_(make_engine({model_.network, model_.scaling, settings_.training, settings_.validation_rows},
                            device_)) {
    const Permutation split = settings_.validation_rows == 0
                                  ? Permutation()
                                  : Permutation(static_cast<unsigned>(table.rows),
                                                random_key(options.seed, Stream::validation_split));
    // Unshuffled rows keep their order, and the last of them are held out.
    training_rows_ = {0, settings_.training_rows, options.shuffle ? split : Permutation()};
    validation_rows_ = {settings_.training_rows, settings_.validation_rows, training_rows_.split};
    engine_->write(State::weights, model_.parameters);
    engine_->bind(samples_);
  }

  TrainResult run() && {
    EpochRunner runner(*engine_, settings_.schedule, training_rows_, settings_.training.batch,
                       options_.shuffle);
    Progress best;
    std::optional<ValidationScore> best_score;
    for (int epoch = 0; epoch < settings_.epochs;) {
      // Validation looks at every epoch, and the result gives the loss of the last one alone.
      const int most = validation_rows_.count > 0 ? 1 : std::max(1, settings_.epochs - epoch - 1);
      const double loss =
          runner.run_epochs(most, [&](double so_far) { report(progress(runner, epoch + 1, so_far)); });
      epoch = static_cast<int>(runner.epochs_done());
      if (!(loss < kDivergedLoss)) fail_diverged(epoch);
      Progress ended = progress(runner, epoch, loss);
      ended.epoch_ended = true;
      bool keep = epoch == settings_.epochs;
      if (validation_rows_.count > 0) {
        engine_->predict(validation_rows_);
        const std::span<const float> outputs = engine_->outputs();
        if (!all_finite(outputs)) fail_diverged(epoch);
        const ValidationScore score =
            score_validation(settings_.training.loss, samples_, validation_rows_, outputs);
        ended.validation = measure(model_.targets, table_, targets_, validation_rows_, outputs);
        keep = !best_score || score.displaces(*best_score);
        if (!best_score || score.mean < best_score->mean) best_score = score;
      }
      if (keep) {
        keep_weights(epoch);
        best = ended;
      }
      report(ended);
    }
    return {.model = Internals::model(std::move(model_)),
            .device = device_.name(),
            .precision = device_.precision,
            .schedule = engine_->plan().schedule,
            .rows = static_cast<std::size_t>(training_rows_.count),
            .steps = best.steps,
            .epochs = settings_.epochs,
            .best_epoch = best.epoch,
            .loss = best.loss,
            .validation = best.validation,
            .seconds = stopwatch_.seconds()};
  }

 private:
  [[nodiscard]] JobSize job_size() const {
    constexpr double kPasses = 3;  // Forward, backward, and the weights' gradient.
    const double rows = static_cast<double>(settings_.training_rows) * settings_.epochs;
    return {.training = true,
            .multiply_adds = kPasses * rows * model_.network.multiply_adds(),
            .steps = static_cast<double>(settings_.schedule.steps),
            .bytes = table_.feature_bytes(),
            .cpu_only = missing_on_gpu(model_.network, settings_.training)};
  }

  [[nodiscard]] Progress progress(const EpochRunner& runner, int epoch, double loss) const {
    return {.epoch = epoch,
            .epochs = settings_.epochs,
            .steps_done = static_cast<std::size_t>(runner.steps_done()),
            .steps = static_cast<std::size_t>(settings_.schedule.steps),
            .loss = loss,
            .learning_rate = settings_.schedule.rate(runner.steps_done() - 1)};
  }

  void report(const Progress& progress) const {
    if (options_.on_progress) options_.on_progress(progress);
  }

  void keep_weights(int epoch) {
    model_.parameters = engine_->read(State::weights);
    if (!all_finite(model_.parameters)) fail_diverged(epoch);
  }

  [[noreturn]] void fail_diverged(int epoch) const {
    fail<DivergenceError>(
        "Diverged at epoch {}: the loss grew without bound. Lower the learning rate from {:g}; try --lr {:g}",
        epoch, settings_.schedule.peak_rate, std::min(settings_.schedule.peak_rate / 10, 3e-3));
  }

  Stopwatch stopwatch_;
  const Table& table_;
  const TrainOptions& options_;
  Settings settings_;
  FittedModel model_;
  EncodedTargets targets_;
  std::vector<float> weights_;
  Samples samples_;
  ChosenDevice device_;
  std::unique_ptr<Engine> engine_;
  RowOrder training_rows_;
  RowOrder validation_rows_;
};

}  // namespace

TrainResult train(const Dataset& data, const TrainOptions& options) {
  return TrainingRun(Internals::table(data), options).run();
}

}  // namespace sprintnn
