#include "model/prediction.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/text.hpp"
#include "model/conformity.hpp"
#include "model/internals.hpp"
#include "net/coordinates.hpp"

namespace sprintnn {
namespace {

/// A fraction of a second's work, in whole tiles.
Index rows_between_polls(const Network& network, const ChosenDevice& device) {
  constexpr double kThreadMultiplyAdds = 5e9;
  constexpr double kGpuMultiplyAdds = 1e12;
  constexpr double kMostOutputs = 1 << 23;
  constexpr Index kFewestRows = 256;
  const double budget =
      device.kind == ChosenDevice::Kind::cuda ? kGpuMultiplyAdds : kThreadMultiplyAdds * device.threads;
  const double rows =
      std::min(budget / std::max(1.0, network.multiply_adds()), kMostOutputs / network.outputs());
  return std::max<Index>(1, static_cast<Index>(rows) / kFewestRows) * kFewestRows;
}

/// Calls `visit(at, value)` with each decoded value of each row in the range.
template <class Visit>
void predict_with(const Member& member, const InputMap& map, const TargetEncoding& encoding,
                  const Table& table, RowRange rows, const ChosenDevice& device,
                  const std::function<void()>& poll, Visit visit) {
  const auto engine = make_engine({member.network, map}, device);
  engine->write(State::weights, member.parameters);
  engine->bind(table.samples());
  const Index width = encoding.outputs();
  std::vector<float> values(encoding.columns().size());
  const Index most = poll ? rows_between_polls(member.network, device) : rows.count;
  for (Index done = 0; done < rows.count; done += most) {
    if (poll) poll();
    const Index count = std::min(most, rows.count - done);
    engine->predict({.first = rows.first + done, .count = count});
    const std::span<const float> outputs = engine->outputs();
    for (Index row = 0; row < count; ++row) {
      encoding.decode(outputs.subspan(row * width, width), values);
      if (!all_finite(outputs.subspan(row * width, width)) || !all_finite(values)) {
        fail<DataError>(
            "{}, row {}: the prediction overflows; check the row for values far outside the training data",
            table.source, table.first_row + rows.first + done + row + 1);
      }
      for (std::size_t i = 0; i < values.size(); ++i) visit((done + row) * values.size() + i, values[i]);
    }
  }
}

}  // namespace

ChosenDevice prediction_device(const FittedModel& model, const Table& table, Index rows,
                               const Execution& execution) {
  const auto count = static_cast<double>(rows);
  JobSize size{.needs_float32 = needs_float32(model.members.front().network)};
  for (const Member& member : model.members) {
    size.multiply_adds += count * member.network.multiply_adds();
    size.bytes +=
        count * (table.feature_bytes() / static_cast<double>(table.rows) + member.network.outputs() * 4.0);
  }
  for (std::size_t i = 1; i < model.members.size(); ++i)
    size.unlike_engines += model.members[i].network == model.members[i - 1].network ? 0 : 1;
  size.first_engine = [&] { return EngineSpec{model.members.front().network, model.input_map, {}, rows}; };
  return choose_device(execution, size);
}

std::vector<RowRange> row_ranges(const FittedModel& model, const Table& table, const ChosenDevice& device) {
  const Index values = device.kind == ChosenDevice::Kind::cuda ? 1 << 25 : 1 << 20;
  const Index most = ceil_div(values, std::ssize(model.targets.columns()));
  std::vector<RowRange> ranges;
  for (Index first = 0; first < table.rows; first += most)
    ranges.push_back({first, std::min(most, table.rows - first)});
  return ranges;
}

MemberMean predict_rows(const FittedModel& model, const Table& table, RowRange rows,
                        const ChosenDevice& device, const std::function<void()>& poll) {
  const InputMap map = input_map_for(model, table);
  MemberMean mean{std::vector<float>(rows.count * model.targets.columns().size())};
  if (model.targets.task() == Task::regress && model.members.size() > 1)
    mean.spreads.resize(mean.values.size());
  // Welford's running mean and sum of squares, which keep their digits where the members nearly agree.
  float count = 0;
  for (const Member& member : model.members) {
    ++count;
    predict_with(member, map, model.targets, table, rows, device, poll, [&](std::size_t at, float value) {
      const float deviation = value - mean.values[at];
      mean.values[at] += deviation / count;
      if (!mean.spreads.empty())
        mean.spreads[at] = std::hypot(mean.spreads[at], deviation * std::sqrt((count - 1) / count));
    });
  }
  for (float& spread : mean.spreads) spread /= std::sqrt(count - 1);
  // The rounding of the running mean could swap two quantiles that nearly meet.
  model.targets.order_quantiles(mean.values);
  return mean;
}

Predictions to_predictions(const FittedModel& model, const Table& table, RowRange rows, MemberMean mean) {
  const TargetEncoding& targets = model.targets;
  Predictions result{static_cast<std::size_t>(rows.count),
                     targets.columns(),
                     std::move(mean.values),
                     {},
                     std::move(mean.spreads)};
  const std::size_t columns = result.columns.size();
  if (targets.task() == Task::regress) {
    result.values_float64.resize(result.values.size());
    for (std::size_t at = 0; at < result.values.size(); ++at) {
      result.values_float64[at] = result.values[at] + targets.offset(at % columns);
      result.values[at] = static_cast<float>(result.values_float64[at]);
      if (!targets.interval) continue;
      const auto [low, high] = targets.interval_around(at % columns, result.values_float64[at]);
      result.lows.push_back(low);
      result.highs.push_back(high);
    }
  }
  for (std::size_t row = 0; targets.task() == Task::classify && row < result.rows; ++row) {
    const std::span<const float> values = std::span(result.values).subspan(row * columns, columns);
    result.classes.push_back(targets.choose_class(values));
  }
  for (std::size_t at = 0; targets.task() == Task::multilabel && at < result.values.size(); ++at)
    result.classes.push_back(result.values[at] >= targets.label_threshold() ? 1 : 0);
  const auto rows_of = [&](const std::vector<std::string>& cells) {
    const Index width = std::ssize(cells) / table.rows;
    return std::vector(cells.begin() + rows.first * width, cells.begin() + (rows.first + rows.count) * width);
  };
  result.kept_columns = table.kept_names;
  result.kept = rows_of(table.kept);
  result.files = rows_of(table.files);
  return result;
}

Predictions predict_dataset(const FittedModel& model, const Dataset& data, const Execution& execution,
                            const std::function<void()>& poll) {
  const Dataset conforming = conformed(model, data);
  const Table& table = Internals::table(conforming);
  const RowRange all{0, table.rows};
  return to_predictions(
      model, table, all,
      predict_rows(model, table, all, prediction_device(model, table, table.rows, execution), poll));
}

void Evaluation::add(const Table& batch, const ChosenDevice& device) {
  if (!scorer_) {
    targets_ = batch.targets.size() == 1 ? model_.targets.as_class_scores().value_or(model_.targets)
                                         : model_.targets;
    scorer_.emplace(*targets_);
    source_ = batch.source;
  }
  const EncodedTargets encoded = targets_->encode(batch);
  for (const RowRange rows : row_ranges(model_, batch, device)) {
    ScoredRows scored{std::vector<Index>(rows.count), predict_rows(model_, batch, rows, device).values};
    std::iota(scored.rows.begin(), scored.rows.end(), rows.first);
    scorer_->add(batch, encoded, scored);
  }
}

Metrics Evaluation::metrics() {
  if (!scorer_) fail<DataError>("the target is missing in every row; check the labels");
  Metrics metrics = scorer_->metrics();
  if (metrics.unseen_rows == metrics.rows) {
    fail<DataError>(
        "{}: the model has never seen any of its labels, {}; it knows {}. Check the target column", source_,
        list_in_quotes(metrics.unseen_labels), list_in_quotes(targets_->classes));
  }
  return metrics;
}

Model Model::with_threshold(double probability) const {
  FittedModel changed = *fitted_;
  changed.targets.set_threshold(probability);
  return Internals::model(std::move(changed));
}

Model Model::with_interval(double share) const {
  FittedModel changed = *fitted_;
  changed.targets.set_interval(share);
  return Internals::model(std::move(changed));
}

Predictions Model::predict(const Dataset& data, const Execution& execution) const {
  return predict_dataset(*fitted_, data, execution, {});
}

Metrics Model::evaluate(const Dataset& data, const Execution& execution) const {
  const Dataset conforming = conformed(*fitted_, data);
  const Table& table = Internals::table(conforming);
  Evaluation evaluation(*fitted_);
  evaluation.add(table, prediction_device(*fitted_, table, table.rows, execution));
  return evaluation.metrics();
}

}  // namespace sprintnn
