#include "train/settings.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"
#include "net/layer_list.hpp"
#include "net/network_spec.hpp"
#include "train/recipes.hpp"
#include "train/solver_options.hpp"
#include "train/splits.hpp"

namespace sprintnn {
namespace {

/// Scoring every epoch of a thorough blend's networks would take longer than a GPU takes to train them.
constexpr int kMostChecks = 10;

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

void start_with_waves(Network& network, const TrainOptions& options, const InputEncoding& inputs) {
  const Scaling scaling = options.scaling == Scaling::automatic ? inputs.scalings.front() : options.scaling;
  append_periodic(network, inputs.periodic_columns(scaling, options.bins > 0, options.periodic.value()),
                  options.sigma.value_or(kUsualSigma));
}

Network inputs_alone(const TrainingData& data) {
  Network network = data.inputs.empty_network();
  const MapShape& picture = data.table.header.picture;
  network.set_picture(picture.size() == network.inputs() ? picture : MapShape());
  return network;
}

Network network_for(const TrainOptions& options, const TrainingData& data, int member) {
  const Table& table = data.table;
  Network network = inputs_alone(data);
  if (data.start != nullptr) {
    network = data.start->members[member].network;
  } else if (options.network.empty()) {
    const auto hidden = options.hidden == kNoHiddenLayers ? std::span<const int>() : options.hidden;
    if (options.periodic) start_with_waves(network, options, data.inputs);
    if (options.input_dropout > 0) network.append(node::Dropout{static_cast<float>(*options.input_dropout)});
    network = make_mlp(network, hidden, data.targets.outputs(),
                       {.activation = activation_of(options),
                        .dropout = static_cast<float>(options.dropout.value()),
                        .normalize = options.layer_norm,
                        .residual = options.residual});
  } else {
    network = spelt_network(options, data);
  }
  const auto first_table = static_cast<int>(network.parameters().size() - network.tables().size());
  for (const int index : data.inputs.summarised) network.set_update_rule(first_table + index, {0, 0});
  if (!network.picture().empty() && !data.inputs.map.is_plain()) {
    fail<DataError>(
        "{}: the network takes pictures, and those are numbers with none missing; check the columns, and "
        "drop --bins",
        table.source);
  }
  if (const int shift = shift_of(options); shift > 0 && network.picture().empty()) {
    fail<OptionError>(
        "--shift moves pictures, and {} holds plain rows; begin --network with their shape, such as "
        "input:1x28x28",
        table.source);
  } else if (shift > 0 && shift >= std::max(network.picture().height, network.picture().width)) {
    fail<OptionError>("--shift {} is too far for pictures of {}", shift, network.picture().text());
  }
  return network;
}

void check_ensemble_options(const TrainOptions& options) {
  constexpr int kMostMembers = 1024;
  constexpr int kMostBins = 1024;
  if (const int members = options.members.value_or(1); members < 1 || members > kMostMembers)
    fail<OptionError>("--members must be from 1 to {}, not {}", kMostMembers, members);
  if (const int bins = options.bins.value_or(0); bins < 0 || bins > kMostBins)
    fail<OptionError>("--bins must be from 0 to {}, not {}", kMostBins, bins);
  for (const auto& [label, weight] : options.class_weights) {
    if (!(weight >= 0 && std::isfinite(weight)))
      fail<OptionError>("--class-weight for {} must be 0 or more, not {}", in_quotes(label), weight);
  }
}

void check_periodic_options(const TrainOptions& options) {
  if (!options.network.empty() && (options.periodic || options.sigma))
    fail<OptionError>("--network describes every layer; begin it with periodic:8:sigma=0.3 instead");
  if (!options.network.empty() && options.input_dropout > 0)
    fail<OptionError>("--network describes every layer; drop --input-dropout");
  require_share("--input-dropout", options.input_dropout.value_or(0));
  if (!options.hidden.empty() && options.sigma && !options.periodic)
    fail<OptionError>("--sigma is for the waves of --periodic; give that too");
  if (const int waves = options.periodic.value_or(0); waves < 0 || waves > node::Periodic::kMostWaves)
    fail<OptionError>("--periodic must be from 0 to {}, not {}", node::Periodic::kMostWaves, waves);
  if (const double sigma = options.sigma.value_or(kUsualSigma); !(sigma > 0 && sigma <= kMostSigma))
    fail<OptionError>("--sigma must be above 0 and at most {}, not {}", kMostSigma, sigma);
}

void check_loss_and_transform(const TrainOptions& options) {
  const Loss loss = loss_with_arguments(options).kind;
  if (options.target_transform == TargetTransform::none) return;
  if (options.task == Task::classify || options.task == Task::multilabel || is_for_classes(loss))
    fail<OptionError>("--target-transform is for quantities, and not for classes or probabilities; drop it");
  if (loss == Loss::expression)
    fail<OptionError>(
        "a loss that is an expression sees the target's own units; drop --target-transform, and write "
        "log(target) in it");
  if (loss == Loss::poisson || loss == Loss::gamma || loss == Loss::tweedie)
    fail<OptionError>("the {} loss already learns a logarithm; drop --target-transform", name_of(loss));
}

}  // namespace

Network spelt_network(const TrainOptions& options, const TrainingData& data) {
  return build_network(options.network, inputs_alone(data), data.targets.outputs(), data.inputs.numbers);
}

void check_options(const TrainOptions& options) {
  if (std::ssize(options.hidden) >= kMostLayers)
    fail<OptionError>("--hidden may name at most {} layers", kMostLayers - 1);
  for (const int units : options.hidden) {
    if ((units < 1 && options.hidden != kNoHiddenLayers) || units > kMostUnits)
      fail<OptionError>("each width in --hidden must be from 1 to {}, not {}", kMostUnits, units);
  }
  if (options.residual && !options.hidden.empty() &&
      std::ranges::adjacent_find(options.hidden) == options.hidden.end()) {
    fail<OptionError>("--residual needs two hidden layers of one width in a row, as in --hidden 256,256");
  }
  if (!options.network.empty() && (!options.hidden.empty() || activation_of(options) != Activation::relu ||
                                   options.residual || options.layer_norm || options.dropout > 0)) {
    fail<OptionError>(
        "--network describes every layer; drop --hidden, --activation, --residual, --layer-norm and "
        "--dropout");
  }
  activation_of(options).check_arguments();
  if (shift_of(options) < 0) fail<OptionError>("--shift must be 0 or more, not {}", shift_of(options));
  check_ensemble_options(options);
  check_periodic_options(options);
  check_loss_and_transform(options);
  check_solver_options(options);
  if (options.resume && options.checkpoint.empty())
    fail<OptionError>("--resume needs the --checkpoint to continue from");
  require_share("--dropout", options.dropout.value_or(0));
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

void check_options(const SearchOptions& options) {
  constexpr int kMostTrials = 100000;
  if (options.trials < 1 || options.trials > kMostTrials)
    fail<OptionError>("--trials must be from 1 to {}, not {}", kMostTrials, options.trials);
  if (options.seconds && !(*options.seconds > 0))
    fail<OptionError>("--time must be above 0, not {}", *options.seconds);
}

Task choose_task(const TrainOptions& options, const Table& table) {
  const Task classify = table.targets.size() > 1 ? Task::multilabel : Task::classify;
  if (options.task != Task::automatic) return options.task == Task::classify ? classify : options.task;
  if (options.target_transform != TargetTransform::none) return Task::regress;
  if (options.loss == Loss::automatic || options.loss == Loss::binary_cross_entropy) return guess_task(table);
  return is_for_classes(options.loss) ? classify : Task::regress;
}

MemberJob make_job(const TrainingData& data, const TrainOptions& settings, const RowSplit& rows, int member) {
  const Index batch = is_full_batch(settings.optimizer)
                          ? rows.training.count
                          : std::min<Index>(settings.batch.value(), rows.training.count);
  MemberJob job{.network = network_for(settings, data, member),
                .training = {.loss = data.loss,
                             .optimizer = settings.optimizer,
                             .label_smoothing = static_cast<float>(settings.label_smoothing),
                             .batch = batch,
                             .shift = shift_of(settings)},
                .schedule = {.optimizer = settings.optimizer,
                             .shape = settings.rate_schedule,
                             .peak_rate = settings.learning_rate.value(),
                             .momentum = settings.momentum,
                             .weight_decay = settings.weight_decay.value(),
                             .steps = ceil_div(rows.training.count, batch) * settings.epochs.value(),
                             .seed = settings.seed + member},
                .epochs = settings.epochs.value(),
                .shuffle = settings.shuffle,
                .rows = rows,
                .first_weights = data.start != nullptr ? std::span(data.start->members[member].parameters)
                                                       : std::span<const float>()};
  apply_solver_options(job.schedule, settings, rows.training.count, batch);
  const bool may_stall = settings.tolerance || settings.patience.value_or(job.epochs) < job.epochs ||
                         settings.rate_schedule == RateSchedule::adaptive;
  if (settings.effort == Effort::thorough && rows.chooses_epoch && !may_stall)
    job.epochs_per_check = ceil_div(job.epochs, kMostChecks);
  return job;
}

MemberJob first_job(const TrainingData& data, const TrainOptions& options) {
  const RowSplit rows =
      split_rows(options, options.members.value_or(usual_members(data)), data.table.rows).front();
  return make_job(data, numbered_settings(options, data, rows.training.count, 0), rows, 0);
}

}  // namespace sprintnn
