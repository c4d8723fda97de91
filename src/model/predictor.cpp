#include "sprintnn/predictor.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cpu/cpu_engine.hpp"
#include "backend/cpu/row_predictor.hpp"
#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/float_mode.hpp"
#include "data/categories.hpp"
#include "model/caller_rows.hpp"
#include "model/internals.hpp"
#include "model/slopes.hpp"

namespace sprintnn {

struct Predictor::Workspace {
  /// Bounds the memory of an engine's rows and results.
  static constexpr Index kRowsAtOnce = 256;

  Model model;
  const FittedModel& fitted = Internals::fitted(model);
  const TargetEncoding& targets = fitted.targets;
  RowStore store{fitted};
  std::vector<cpu::RowPredictor> members = {};
  std::vector<float> decoded = std::vector<float>(targets.columns().size());
  std::vector<float> mean = decoded;
  std::vector<double> mean_float64 = std::vector<double>(mean.size());
  // Each member's engines take as much memory as its weights, so they are made when they are first needed.
  std::vector<std::unique_ptr<Engine>> forward = {};
  std::vector<std::unique_ptr<Engine>> backward = {};
  /// For a Jacobian: the row once for each output, and the gradient that each copy starts back with.
  std::vector<float> copies = {};
  std::vector<float> seeds = {};

  [[nodiscard]] std::vector<std::unique_ptr<Engine>> make_engines(Prediction prediction) const {
    std::vector<std::unique_ptr<Engine>> engines;
    for (const Member& member : fitted.members) {
      engines.push_back(cpu::make_cpu_engine(
          {.network = member.network, .input_map = fitted.input_map, .prediction = prediction}));
      engines.back()->write(State::weights, member.parameters);
    }
    return engines;
  }

  template <class Value>
  std::span<const float> stored_row(std::span<const Value> row) {
    if (std::ssize(row) != store.features())
      fail<DataError>("the row has {} values, but the model takes {} features", row.size(), store.features());
    return store.store(row).floats;
  }

  /// Fills `mean`, without the targets' offsets. Calls `visit(member, outputs)` while `decoded` is theirs.
  template <class Visit>
  void run(std::span<const float> row, Visit visit) {
    const ScopedFloatMode float_mode;
    std::ranges::fill(mean, 0.0F);
    for (std::size_t member = 0; member < members.size(); ++member) {
      const std::span<const float> outputs = members[member].run(row.data());
      decode_checked(targets, outputs, decoded, 0);
      const auto count = static_cast<float>(member + 1);
      for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += (decoded[i] - mean[i]) / count;
      visit(member, outputs);
    }
    targets.order_quantiles(mean);
  }

  void run(std::span<const float> row) {
    run(row, [](std::size_t /*member*/, std::span<const float> /*outputs*/) {});
  }

  std::span<const float> mean_with_offsets() {
    for (std::size_t i = 0; i < targets.offsets.size(); ++i)
      mean[i] = static_cast<float>(mean[i] + targets.offsets[i]);
    return mean;
  }

  void add_derivatives(std::size_t member, std::span<const float> row, std::span<const float> outputs,
                       std::span<float> derivatives) {
    const Network& network = fitted.members[member].network;
    const InputMap& map = fitted.input_map;
    const Index columns = std::ssize(decoded);
    const Index width = std::ssize(outputs);
    const float share = 1 / static_cast<float>(members.size());
    for (Index first = 0; first < columns; first += kRowsAtOnce) {
      const Index count = std::min(kRowsAtOnce, columns - first);
      copies.resize(count * row.size());
      seeds.resize(count * width);
      for (Index i = 0; i < count; ++i) {
        std::ranges::copy(row, &copies[i * row.size()]);
        decoding_slopes(targets, outputs, decoded, first + i, std::span(seeds).subspan(i * width, width));
      }
      backward[member]->bind({.rows = count, .floats = copies, .targets = seeds});
      backward[member]->predict({.count = count});
      const std::span<const float> by_inputs = backward[member]->outputs().subspan(network.embedded_inputs());
      for (int input = 0; input < map.inputs(); ++input) {
        const int feature = map.is_plain() ? input : map.source[input];
        const float slope = share * input_slope(map, input, row[feature]);
        for (Index i = 0; i < count; ++i)
          derivatives[(first + i) * row.size() + feature] += slope * by_inputs[i * network.inputs() + input];
      }
    }
  }
};

Predictor::Predictor(const Model& model) : workspace_(new Workspace{model}) {
  const FittedModel& fitted = workspace_->fitted;
  for (const Member& member : fitted.members)
    workspace_->members.emplace_back(member.network, fitted.input_map, member.parameters);
}

Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

std::size_t Predictor::features() const { return workspace_->store.features(); }

std::size_t Predictor::outputs() const { return workspace_->mean.size(); }

float Predictor::code(std::size_t feature, std::string_view category) const {
  const Schema& schema = workspace_->fitted.schema;
  if (feature >= features() || schema.types[feature].kind != ColumnKind::category)
    fail<DataError>("feature {}, counted from 0, is not one of the model's categories", feature);
  const Spelling rule = schema.reading ? schema.reading->features[feature].spelling : Spelling::any_number;
  if (schema.reading && std::ranges::count(schema.reading->missing, category) > 0) return NAN;
  return static_cast<float>(CategoryMatcher(schema.types[feature].categories, rule).find(category));
}

std::pair<double, double> Predictor::interval(double prediction, std::size_t target) const {
  const TargetEncoding& targets = workspace_->targets;
  if (!targets.interval)
    fail<OptionError>("the predictor's model has no intervals; make it with Model::with_interval");
  if (target >= targets.names.size())
    fail<OptionError>("target {}, counted from 0, is not one of the model's {}", target,
                      targets.names.size());
  return targets.interval_around(target, prediction);
}

std::span<const float> Predictor::predict(std::span<const float> row) {
  Workspace& work = *workspace_;
  work.run(work.stored_row(row));
  return work.mean_with_offsets();
}

std::span<const double> Predictor::predict_float64(std::span<const double> row) {
  Workspace& work = *workspace_;
  work.run(work.stored_row(row));
  for (std::size_t i = 0; i < work.mean.size(); ++i)
    work.mean_float64[i] = work.mean[i] + work.targets.offset(i);
  return work.mean_float64;
}

void Predictor::predict(std::span<const float> rows, std::span<float> outputs) {
  Workspace& work = *workspace_;
  const Index count = work.store.rows_in(rows.size());
  const Index columns = std::ssize(work.mean);
  require_room("outputs", outputs.size(), count, columns);
  if (count == 1) {
    std::ranges::copy(predict(rows), outputs.begin());
    return;
  }
  if (work.forward.empty()) work.forward = work.make_engines(Prediction::outputs);
  for (Index first = 0; first < count; first += Workspace::kRowsAtOnce) {
    const Index taken = std::min(Workspace::kRowsAtOnce, count - first);
    const Samples samples = work.store.store(rows.subspan(first * features(), taken * features()), first);
    predict_mean(work.forward, work.targets, samples, first, work.decoded,
                 outputs.subspan(first * columns, taken * columns));
  }
}

std::span<const float> Predictor::jacobian(std::span<const float> row, std::span<float> derivatives) {
  Workspace& work = *workspace_;
  const std::span<const float> stored = work.stored_row(row);
  if (derivatives.size() != outputs() * features()) {
    fail<DataError>("derivatives must have {} values, for {} outputs by {} features, not {}",
                    outputs() * features(), outputs(), features(), derivatives.size());
  }
  if (work.backward.empty()) work.backward = work.make_engines(Prediction::input_gradient);
  std::ranges::fill(derivatives, 0.0F);
  work.run(stored, [&](std::size_t member, std::span<const float> own) {
    work.add_derivatives(member, stored, own, derivatives);
  });
  // The number that stood in for a missing value has a slope.
  for (Index feature = 0; feature < std::ssize(row); ++feature) {
    if (!work.store.is_missing(feature, row[feature])) continue;
    for (std::size_t at = feature; at < derivatives.size(); at += row.size()) derivatives[at] = 0;
  }
  if (!all_finite(derivatives))
    fail<DataError>("the gradient overflows; check the row for values far outside the training data");
  return work.mean_with_offsets();
}

}  // namespace sprintnn
