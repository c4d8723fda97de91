#include "train/settings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "data/targets.hpp"
#include "io/network_spec.hpp"

namespace sprintnn {
namespace {

int shift_of(const TrainOptions& options) {
  return options.shift.value_or(options.network == "digits" ? 1 : 0);
}

void require_share(const char* name, double value) {
  // In float32, as the kernels see it.
  if (!(value >= 0 && static_cast<float>(value) < 1))
    fail<OptionError>("{} must be at least 0 and below 1, not {}", name, value);
}

void require_positive(const char* name, std::optional<double> value) {
  if (value && !(*value > 0 && std::isfinite(*value)))
    fail<OptionError>("{} must be above 0, not {}", name, *value);
}

bool is_for_classes(Loss loss) { return loss == Loss::cross_entropy || loss == Loss::binary_cross_entropy; }

Task choose_task(const TrainOptions& options, const Table& table) {
  if (options.task != Task::automatic) return options.task;
  if (options.loss == Loss::automatic || options.loss == Loss::binary_cross_entropy) return guess_task(table);
  return is_for_classes(options.loss) ? Task::classify : Task::regress;
}

Index choose_validation_rows(const TrainOptions& options, Index rows) {
  if (!options.validation) return rows < 200 ? 0 : std::min<Index>(rows / 10, 2000);
  if (*options.validation == 0) return 0;
  if (rows < 2) fail<DataError>("one row cannot be split for validation; use --validation 0");
  return std::clamp<Index>(std::llround(*options.validation * static_cast<double>(rows)), 1, rows - 1);
}

}  // namespace

void check_options(const TrainOptions& options) {
  if (std::ssize(options.hidden) >= kMostLayers)
    fail<OptionError>("--hidden may name at most {} layers", kMostLayers - 1);
  for (const int units : options.hidden) {
    if (units < 1 || units > kMostUnits)
      fail<OptionError>("each width in --hidden must be from 1 to {}, not {}", kMostUnits, units);
  }
  if (options.residual && std::ranges::adjacent_find(options.hidden) == options.hidden.end()) {
    fail<OptionError>("--residual needs two hidden layers of one width in a row, as in --hidden 256,256");
  }
  if (!options.network.empty() &&
      (options.hidden != TrainOptions().hidden || options.activation != Activation::relu ||
       options.residual || options.layer_norm || options.dropout > 0)) {
    fail<OptionError>(
        "--network describes every layer; drop --hidden, --activation, --residual, --layer-norm and "
        "--dropout");
  }
  if (shift_of(options) < 0) fail<OptionError>("--shift must be 0 or more, not {}", shift_of(options));
  require_share("--dropout", options.dropout);
  require_share("--label-smoothing", options.label_smoothing);
  require_share("--momentum", options.momentum);
  require_share("--validation", options.validation.value_or(0));
  require_positive("--lr", options.learning_rate);
  require_positive("--epochs", options.epochs);
  require_positive("--batch", options.batch);
  if (const double decay = options.weight_decay.value_or(0); !(decay >= 0 && std::isfinite(decay))) {
    fail<OptionError>("--weight-decay must be 0 or more, not {}", decay);
  }
  if (options.task == Task::regress && options.loss == Loss::cross_entropy) {
    fail<OptionError>("cross-entropy is for classes; use --task classify, or --loss squared");
  }
  if (options.task == Task::classify && options.loss != Loss::automatic && !is_for_classes(options.loss)) {
    fail<OptionError>("the {} loss is for numbers; use --task regress, or --loss cross-entropy",
                      name_of(options.loss));
  }
}

Network network_for(const TrainOptions& options, const Table& table, int outputs) {
  const MapShape picture =
      table.header.picture.size() == table.features() ? table.header.picture : MapShape();
  Network network =
      options.network.empty()
          ? make_mlp(table.features(), options.hidden, outputs,
                     {.activation = options.activation,
                      .dropout = static_cast<float>(options.dropout),
                      .normalize = options.layer_norm,
                      .residual = options.residual})
          : build_network(options.network, {.inputs = table.features(), .layers = {}, .picture = picture},
                          outputs);
  if (network.picture.empty()) network.picture = picture;
  if (const int shift = shift_of(options); shift > 0 && network.picture.empty()) {
    fail<OptionError>(
        "--shift moves pictures, and {} holds plain rows; begin --network with their shape, such as "
        "input:1x28x28",
        table.source);
  } else if (shift > 0 && shift >= std::max(network.picture.height, network.picture.width)) {
    fail<OptionError>("--shift {} is too far for pictures of {}", shift, network.picture.text());
  }
  return network;
}

Settings settle(const TrainOptions& options, const Table& table) {
  check_options(options);
  if (table.targets.empty())
    fail<DataError>("{}: it has no targets to learn; give them with --labels", table.source);
  const Task task = choose_task(options, table);
  if (task == Task::regress && options.label_smoothing > 0) {
    fail<OptionError>(
        "--label-smoothing is for classes, and the target is a number; drop it, or use --task classify");
  }
  const Loss usual_loss = task == Task::classify ? Loss::cross_entropy : Loss::squared;

  const Index validation_rows = choose_validation_rows(options, table.rows);
  const Index rows = table.rows - validation_rows;
  const auto usual_batch =
      static_cast<int>(std::bit_floor(std::clamp<std::size_t>(table.rows / 16, 16, 256)));
  const Index batch = std::min<Index>(options.batch.value_or(usual_batch), rows);
  const Index steps_per_epoch = ceil_div(rows, batch);
  const int epochs = options.epochs.value_or(
      std::max(20, ceil_div(1000, static_cast<int>(std::min<Index>(steps_per_epoch, 1000)))));
  return {.task = task,
          .training = {.loss = options.loss == Loss::automatic ? usual_loss : options.loss,
                       .optimizer = options.optimizer,
                       .label_smoothing = static_cast<float>(options.label_smoothing),
                       .batch = batch,
                       .shift = shift_of(options)},
          .schedule = {.optimizer = options.optimizer,
                       .shape = options.rate_schedule,
                       .peak_rate =
                           options.learning_rate.value_or(options.optimizer == Optimizer::sgd ? 0.05 : 3e-3),
                       .momentum = options.momentum,
                       .weight_decay =
                           options.weight_decay.value_or(options.optimizer == Optimizer::adamw ? 0.01 : 0),
                       .steps = steps_per_epoch * epochs,
                       .seed = options.seed},
          .epochs = epochs,
          .training_rows = rows,
          .validation_rows = validation_rows};
}

}  // namespace sprintnn
