#include "train/training_data.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/array_layout.hpp"
#include "data/categories.hpp"
#include "data/target_outliers.hpp"
#include "model/category_signal.hpp"
#include "net/network_spec.hpp"
#include "step/optimizer_schedule.hpp"
#include "train/category_statistics.hpp"
#include "train/coordinate_scaling.hpp"
#include "train/format_1_table.hpp"
#include "train/settings.hpp"
#include "train/user_loss.hpp"
#include "train/validation.hpp"

namespace sprintnn {
namespace {

/// The model file is JSON, so a name that is not UTF-8 must stop us now and not after training.
void require_utf8(const Table& table, const std::vector<std::string>& names) {
  const auto bad = std::ranges::find_if_not(names, is_utf8);
  if (bad != names.end())
    fail<DataError>("{}: {} is not UTF-8 text; convert it", table.source, in_quotes(*bad));
}

/// Empty if the classes weigh the same.
std::vector<double> weights_of_classes(const TrainingData& data, const TrainOptions& options) {
  if (!options.balance_classes && options.class_weights.empty()) return {};
  const std::vector<std::string>& classes = data.targets.classes;
  if (classes.empty())
    fail<OptionError>(
        "--class-weight is for classes, and the target is a number; drop it, or use --task classify");
  std::vector<double> weights(classes.size(), 1);
  if (options.balance_classes) {
    std::vector<double> totals(classes.size());
    for (Index row = 0; row < data.table.rows; ++row)
      totals[data.encoded.classes[row]] += data.table.weights.empty() ? 1 : data.table.weights[row];
    std::ranges::transform(totals, weights.begin(), [](double total) { return total > 0 ? 1 / total : 0; });
  }
  for (const auto& [label, weight] : options.class_weights) {
    const int code = match_categories({&label, 1}, classes).codes.front();
    if (code == kUnknownCategory)
      fail<DataError>("{}: --class-weight names {}, but the classes are {}", data.table.source,
                      in_quotes(label), list_in_quotes(classes));
    weights[code] *= weight;
  }
  return weights;
}

/// Scaled to a mean of 1, so that their unit does not change the effective rate.
std::vector<float> relative_weights(const Table& table, const EncodedTargets& encoded,
                                    const std::vector<double>& of_classes) {
  if (table.weights.empty() && of_classes.empty()) return {};
  const auto weight_of = [&](Index row) {
    return (table.weights.empty() ? 1 : table.weights[row]) *
           (of_classes.empty() ? 1 : of_classes[encoded.classes[row]]);
  };
  double sum = 0;
  for (Index row = 0; row < table.rows; ++row) sum += weight_of(row);
  if (sum == 0) fail<DataError>("{}: every weight is 0; check --weight and --class-weight", table.source);
  std::vector<float> weights(table.rows);
  for (Index row = 0; row < table.rows; ++row)
    weights[row] = static_cast<float>(weight_of(row) / sum * static_cast<double>(table.rows));
  return weights;
}

LossFunction loss_for_task(Task task, const TrainOptions& options) {
  if (task != Task::multilabel) {
    if (options.loss != Loss::automatic) return loss_with_arguments(options);
    return task == Task::classify ? Loss::cross_entropy : Loss::squared;
  }
  if (options.loss != Loss::automatic && options.loss != Loss::binary_cross_entropy)
    fail<OptionError>("several yes-or-no targets are learnt by binary-cross-entropy; drop --loss");
  if (options.label_smoothing > 0 || options.balance_classes || !options.class_weights.empty())
    fail<OptionError>(
        "--class-weight and --label-smoothing are for one class a row, and not for several labels; drop "
        "them");
  return Loss::binary_cross_entropy;
}

std::shared_ptr<const Table> arranged_for_network(const Table& table, const TrainOptions& options) {
  const MapShape& given = table.header.picture;
  if (options.network.empty() || given.size() != table.features()) return nullptr;
  Network start(table.features());
  start.set_picture(given);
  const Network network = build_network(options.network, start, 1);
  std::optional<Table> arranged = arranged_as(table, network.picture());
  if (!arranged) return nullptr;
  if (options.on_note) options.on_note(arranged->notes.back());
  return std::make_shared<const Table>(std::move(*arranged));
}

std::shared_ptr<const Table> adapt(const Table& source, const TrainOptions& options, TrainingRules rules) {
  if (rules == TrainingRules::format_1) return std::make_shared<const Table>(as_in_format_1(source));
  std::optional<Table> weighty = source.without_weightless_rows();
  if (weighty && options.on_note)
    options.on_note(fmt::format("Left out {} of weight 0", count_of(source.rows - weighty->rows, "row")));
  if (auto arranged = arranged_for_network(weighty ? *weighty : source, options)) return arranged;
  return weighty ? std::make_shared<const Table>(std::move(*weighty)) : nullptr;
}

/// Outliers must not set the scale of a loss that is meant to withstand them.
void refine_scaling(TrainingData& data, const TrainOptions& options) {
  TargetEncoding& targets = data.targets;
  if (targets.task() != Task::regress || targets.link == Link::sigmoid || targets.power) return;
  const bool robust =
      data.loss == Loss::absolute || data.loss == Loss::huber || data.loss.kind == Loss::quantile;
  for (std::size_t i = 0; i < targets.spreads.size(); ++i)
    targets.scale(i, robust ? robust_spread(targets.values_to_scale(data.table, i)) : targets.spreads[i]);
  // A logarithm is taken for the sake of a long tail, so that needs no warning.
  if (!options.on_note || targets.link == Link::exp) return;
  for (const std::string& warning : warnings_of_outliers(data.table, data.loss.kind))
    options.on_note(for_caller(warning));
}

EncodingOptions encoding_options(const TrainingData& data, const TrainOptions& options) {
  const Scaling usual = data.bins ? Scaling::robust : Scaling::standard;
  EncodingOptions encoding{.scalings = {options.scaling == Scaling::automatic ? usual : options.scaling},
                           .bins = data.bins.value_or(0),
                           .numbers_last = data.rules != TrainingRules::format_1 &&
                                           (data.blends || options.periodic || !options.network.empty()),
                           .keep_constants = data.rules == TrainingRules::first_rows};
  if (data.blends && options.scaling == Scaling::automatic) encoding.scalings.push_back(Scaling::quantile);
  if (data.blends) encoding.statistics = statistics_width(data);
  // A network that the user chose may be meant to learn from rare categories, so it loses only the rarest.
  encoding.common_rows = data.table_defaults ? 30 : 7;
  if (data.rules == TrainingRules::current)
    encoding.noise = features_of_noise(data.table, data.encoded, encoding.common_rows);
  for (std::size_t i = 0; options.on_note && i < encoding.noise.size(); ++i) {
    options.on_note(fmt::format(
        "In {}: the categories with fewer than {} rows show no effect on the target, so they count as one",
        data.table.header.describe(data.table.roles.features[encoding.noise[i]]), encoding.common_rows));
  }
  return encoding;
}

/// The rows of both, without their weights. `more` has the codes and offsets of `table`.
Table joined_rows(const Table& table, const Table& more) {
  Table both = table;
  both.rows += more.rows;
  check_row_count(both.rows, table.source);
  both.weights.clear();
  for (KnownDerivative& known : both.derivatives) known.values.resize(both.rows);
  both.on_gpu = nullptr;
  if (!table.bytes.empty() && !more.bytes.empty()) {
    both.bytes.insert(both.bytes.end(), more.bytes.begin(), more.bytes.end());
    return both;
  }
  both.bytes = {};
  std::vector<float> values = table.copy_features({.count = table.rows});
  std::ranges::copy(more.copy_features({.count = more.rows}), std::back_inserter(values));
  const std::span<const float> view = values;
  both.keep_floats(view, std::move(values));
  return both;
}

}  // namespace

TrainingData::TrainingData(const Table& source, const TrainOptions& options, TrainingRules wanted)
    : rules(wanted), adapted(adapt(source, options, wanted)), table(adapted ? *adapted : source) {
  check_options(options);
  if (table.targets.empty())
    fail<DataError>("{}: it has no targets to learn; give them with --labels", table.source);
  if (table.roles.for_model)
    fail<DataError>("{}: it was read for an existing model; to train on it, read it with Dataset::load",
                    table.source);
  const Task task = choose_task(options, table);
  if (task == Task::regress && options.label_smoothing > 0) {
    fail<OptionError>(
        "--label-smoothing is for classes, and the target is a number; drop it, or use --task classify");
  }
  loss = loss_for_task(task, options);
  targets = TargetEncoding::fit(table, task, loss.kind, options);
  metric = options.metric;
  check_metric(metric, targets);
  if (rules != TrainingRules::format_1) refine_scaling(*this, options);
  encoded = targets.encode(table);
  if (loss.user) loss = for_scaled_targets(loss, targets, table);
  weigh_rows(options);
  for (Index row = 0; table.rows < source.rows && row < source.rows; ++row) {
    if (source.weights.empty() || source.weights[row] > 0) origins.push_back(row);
  }
  for (const auto* names : {&table.header.names, &table.reading.missing, &std::as_const(targets).names,
                            &std::as_const(targets).classes})
    require_utf8(table, *names);
  for (const ColumnType& type : table.types) require_utf8(table, type.categories);

  table_defaults = options.hidden.empty() && options.network.empty() && !holds_pictures(table);
  if (options.bins && table.header.image)
    fail<OptionError>("--bins is for tables, and {} holds pictures", table.source);
  bins = table_defaults && !options.bins ? usual_bins(table) : options.bins;
  blends = table_defaults && rules == TrainingRules::current && is_adam(options.optimizer);
  // The settings that a blend reports have both an effort and a periodic layer, and may be given again.
  if (options.effort != Effort::automatic && !blends && !options.periodic && rules == TrainingRules::current)
    fail<OptionError>(
        "--effort is for a table's default model, which is trained by Adam; drop it, or drop --hidden, "
        "--network and --optimizer");
  inputs = fit_input_encoding(table, encoding_options(*this, options));
  scale_coordinates(*this, options);
}

TrainingData::TrainingData(const TrainingData& fitted, Table rows)
    : rules(fitted.rules),
      adapted(std::make_shared<const Table>(std::move(rows))),
      table(*adapted),
      loss(fitted.loss),
      metric(fitted.metric),
      table_defaults(fitted.table_defaults),
      blends(fitted.blends),
      bins(fitted.bins),
      inputs(fitted.inputs),
      coordinates(fitted.coordinates),
      targets(fitted.targets),
      encoded(targets.encode(table)),
      start(fitted.start) {}

void TrainingData::weigh_rows(const TrainOptions& options) {
  weights = relative_weights(table, encoded, weights_of_classes(*this, options));
}

TrainingData TrainingData::reordered(std::span<const Index> order) const {
  TrainingData result(*this, table.with_rows(order));
  for (const Index row : order) {
    if (!weights.empty()) result.weights.push_back(weights[row]);
    result.origins.push_back(origin(row));
  }
  return result;
}

TrainingData TrainingData::with_features(Table changed) const {
  TrainingData result(*this, std::move(changed));
  result.weights = weights;
  result.origins = origins;
  result.validation_rows = validation_rows;
  return result;
}

TrainingData TrainingData::with_validation(const Table& more, const TrainOptions& options) const {
  const EncodedTargets added = targets.encode(more);
  if (!added.unseen.empty()) {
    fail<DataError>("{}: the training data never has the label {}, only {}; correct or remove those rows",
                    more.source, list_in_quotes(added.unseen), list_in_quotes(targets.classes));
  }
  targets.require_learnable(more);
  Table both = joined_rows(table, more);
  for (std::size_t i = 0; i < both.targets.size(); ++i) {
    TargetColumn column{.name = both.targets[i].name, .kind = both.targets[i].kind};
    if (targets.task() == Task::classify) {
      column.spellings = targets.classes;
      column.codes = encoded.classes;
      std::ranges::copy(added.classes, std::back_inserter(column.codes));
    } else if (targets.task() == Task::multilabel) {
      column.spellings = {targets.answers[2 * i], targets.answers[2 * i + 1]};
      for (const EncodedTargets* part : {&encoded, &added}) {
        for (std::size_t at = i; at < part->numbers.size(); at += both.targets.size())
          column.codes.push_back(static_cast<int>(part->numbers[at]));
      }
    } else {
      column.numbers = table.targets[i].numbers;
      std::ranges::copy(more.targets[i].numbers, std::back_inserter(column.numbers));
    }
    both.targets[i] = std::move(column);
  }
  TrainingData result(*this, std::move(both));
  result.validation_rows = more.rows;
  if (inputs.map.is_plain() && more.has_missing()) result.inputs.map = allowing_missing(inputs.map);
  const std::vector<float> added_weights = relative_weights(more, added, weights_of_classes(*this, options));
  const bool weighted = !weights.empty() || !added_weights.empty();
  for (Index row = 0; row < result.table.rows; ++row) {
    const bool own = row < table.rows;
    const Index place = own ? row : row - table.rows;
    result.origins.push_back(own ? origin(row) : place);
    const std::vector<float>& given = own ? weights : added_weights;
    if (weighted) result.weights.push_back(given.empty() ? 1 : given[place]);
  }
  return result;
}

double TrainingData::largest_target() const {
  float largest = 0;
  for (const float value : encoded.numbers) largest = std::max(largest, std::abs(value));
  return largest;
}

FittedModel TrainingData::model_of(std::vector<Member> members) const {
  if (start != nullptr)
    return {start->schema, start->input_map, std::move(members), targets, start->pictures, start->field};
  if (has_inner_folds) {
    for (Member& member : members) member = without_inner_folds(*this, member);
  }
  FittedModel model{
      {table.header, table.roles, table.types, table.offsets}, inputs.map, std::move(members), targets};
  if (rules != TrainingRules::format_1) {
    model.schema.reading = table.reading;
    model.schema.reading->features.resize(table.features());
  }
  if (const MapShape& picture = model.members.front().network.picture(); picture.size() == table.features())
    model.pictures = measure_pictures(table, picture);
  return model;
}

}  // namespace sprintnn
