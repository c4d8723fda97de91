#include "train/fine_tuning.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"
#include "formats/table/model_data.hpp"
#include "formats/table/table_file.hpp"
#include "model/conformity.hpp"
#include "model/internals.hpp"
#include "train/incremental.hpp"
#include "train/settings.hpp"
#include "train/user_loss.hpp"
#include "train/validation.hpp"

namespace sprintnn {
namespace {

ColumnRoles roles_to_fine_tune(const Schema& schema, const Header& header, const std::string& source,
                               LoadOptions options) {
  if (!options.derivatives.empty()) fail<OptionError>("--init cannot fit derivatives; drop one of the two");
  const bool by_name = !schema.header.names.empty() && !header.names.empty();
  const bool has_same_columns = by_name || header.image || header.columns == schema.header.columns;
  const bool needs_targets = options.target.empty() && options.labels.empty() && !header.image;
  // A model that was trained on arrays, or imported, knows no columns of targets.
  if (needs_targets && has_same_columns && !schema.roles.targets.empty()) {
    for (const int column : schema.match(header, source, true).targets)
      options.target.push_back(header.names.empty() ? std::to_string(column + 1) : header.names[column]);
  }
  ColumnRoles roles = roles_for_training(header, source, options);
  roles.categorical.clear();
  roles.for_model = true;
  if (by_name || roles.features.size() != schema.roles.features.size())
    roles.features = schema.match(header, source, false).features;
  for (const int column : roles.targets) {
    if (std::ranges::count(roles.features, column) == 0) continue;
    fail<DataError>("{}: {} is one of the model's features, so it cannot be the target; check --target",
                    source, header.describe(column));
  }
  return roles;
}

void require_no_new_networks(const FittedModel& model, const TrainOptions& options) {
  if (!options.hidden.empty() || !options.network.empty() || options.activation ||
      !options.activation_expression.empty() || options.residual || options.layer_norm || options.dropout ||
      options.bins || options.periodic || options.sigma || options.input_dropout ||
      options.scaling != Scaling::automatic) {
    fail<OptionError>(
        "the model that is fine-tuned decides the layers and the encoding; drop --hidden, --network, "
        "--activation, --residual, --layer-norm, --dropout and --bins");
  }
  if (options.members && *options.members != std::ssize(model.members))
    fail<OptionError>("the model has {}; drop --members", count_of(std::ssize(model.members), "member"));
}

/// The outputs keep their meaning, so the options may only repeat what the model has.
void require_same_meaning(const TargetEncoding& targets, const LossFunction& loss,
                          const TrainOptions& options) {
  if (options.task != Task::automatic && (options.task == Task::regress) != (targets.task() == Task::regress))
    fail<OptionError>("the model's task is to {}; drop --task", name_of(targets.task()));
  if (options.loss != Loss::automatic && loss_with_arguments(options) != loss)
    fail<OptionError>("the model's loss is {}; drop --loss", loss.text());
  if (options.target_transform != TargetTransform::none && (targets.link != Link::exp || targets.power))
    fail<OptionError>("the model was trained without that transform; drop --target-transform");
  if (targets.task() != Task::classify && options.label_smoothing > 0)
    fail<OptionError>("--label-smoothing is for one class a row, which the model does not predict; drop it");
  if (targets.task() == Task::multilabel && (options.balance_classes || !options.class_weights.empty()))
    fail<OptionError>("--class-weight is for one class a row, and not for several labels; drop it");
}

/// Validation judges probabilities, so scores and logits get the link that their loss implies.
TargetEncoding with_link_of(Loss loss, TargetEncoding targets) {
  if (loss == Loss::cross_entropy) {
    targets = targets.as_class_scores().value_or(targets);
    targets.link = Link::softmax;
  }
  if (loss == Loss::binary_cross_entropy) targets.link = Link::sigmoid;
  return targets;
}

void require_targets_to_suit(const TargetEncoding& targets, const Table& table) {
  if (table.targets.empty())
    fail<DataError>("{}: it has no targets to learn; give them with --labels", table.source);
  std::vector<std::string> names;
  names.reserve(table.targets.size());
  for (const TargetColumn& target : table.targets) names.push_back(target.name);
  if (names != targets.names && std::ranges::is_permutation(names, targets.names))
    fail<DataError>("{}: give the targets in the model's order, {}", table.source,
                    list_in_quotes(targets.names));
  targets.require_learnable(table);
  if (targets.task() != Task::regress || targets.link != Link::sigmoid) return;
  for (const TargetColumn& target : table.targets) {
    const auto [least, most] = std::ranges::minmax(target.numbers);
    if (least >= 0 && most <= 1) continue;
    fail<DataError>("{}: the target {} runs from {} to {}, but the model gives probabilities; correct it",
                    table.source, in_quotes(target.name), least, most);
  }
}

/// Shares the dataset's memory.
std::shared_ptr<const Table> table_within(const Dataset& data) {
  const auto owner = std::make_shared<const Dataset>(data);
  return {owner, &Internals::table(*owner)};
}

}  // namespace

Dataset read_to_fine_tune(const Model& model, const std::filesystem::path& path, const LoadOptions& options) {
  const FittedModel& fitted = Internals::fitted(model);
  const ReadOptions read{.text = options.text};
  TableRequest request = request_for(fitted, read);
  request.choose_roles = [&](const Header& header, const std::string& source) {
    return roles_to_fine_tune(fitted.schema, header, source, options);
  };
  return dataset_for(
      fitted, read_table(path, request, {options.labels, fitted.targets.names, fitted.pictures}), read);
}

TrainingData::TrainingData(const Model& model, const Dataset& data, const TrainOptions& options)
    : rules(TrainingRules::current),
      adapted(table_within(conformed(Internals::fitted(model), data))),
      table(*adapted),
      metric(options.metric),
      start(&Internals::fitted(model)) {
  check_options(options);
  require_no_new_networks(*start, options);
  require_layers_to_train(*start);
  // An expression may take the place of the squared error, whose outputs mean the same.
  const bool is_users = options.loss == Loss::expression && start->targets.link == Link::identity &&
                        loss_to_continue(start->targets, Loss::automatic) == Loss::squared;
  loss = is_users ? loss_with_arguments(options) : loss_to_continue(start->targets, options.loss);
  targets = with_link_of(loss.kind, start->targets);
  if (targets.link != start->targets.link && options.on_note)
    options.on_note("The model gave scores, and the new one will give probabilities");
  require_same_meaning(targets, loss, options);
  check_metric(metric, targets);
  require_targets_to_suit(targets, table);
  targets.forget_errors();
  scale_new_targets(targets, table);
  encoded = targets.encode(table);
  if (loss.user) loss = for_scaled_targets(loss, targets, table);
  if (!encoded.unseen.empty()) {
    fail<DataError>("{}: the model has no class {}, only {}; remove those rows, or train a new model",
                    table.source, list_in_quotes(encoded.unseen), list_in_quotes(targets.classes));
  }
  weigh_rows(options);
  inputs = {input_map_for(*start, table), start->members.front().network.embeddings()};
  coordinates = coordinate_encoding(start->members.front().network);
}

}  // namespace sprintnn
