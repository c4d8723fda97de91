#include "sprintnn/predictor.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cpu/row_predictor.hpp"
#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/float_mode.hpp"
#include "data/categories.hpp"
#include "data/offsets.hpp"
#include "model/internals.hpp"

namespace sprintnn {

struct Predictor::Workspace {
  Schema schema;
  TargetEncoding targets;
  /// For a plain map, which knows no missing values: the value of each feature that it takes to 0.
  std::vector<float> stand_ins;
  std::vector<cpu::RowPredictor> members = {};
  std::vector<double> missing = schema.reading ? schema.reading->missing_numbers() : std::vector<double>();
  /// Whether a finite row goes to the networks as it is.
  bool takes_rows_as_given = missing.empty() && schema.offsets.empty();
  std::vector<float> stored = std::vector<float>(schema.types.size());
  std::vector<float> decoded = std::vector<float>(targets.columns().size());
  std::vector<float> mean = decoded;
  std::vector<double> mean_float64 = std::vector<double>(mean.size());

  template <class Value>
  const float* as_stored(std::span<const Value> row) {
    if (row.size() != stored.size())
      fail<DataError>("the row has {} values, but the model takes {} features", row.size(), stored.size());
    if constexpr (std::is_same_v<Value, float>) {
      if (takes_rows_as_given && all_finite(row)) return row.data();
    } else if (takes_rows_as_given) {
      std::ranges::copy(row, stored.begin());
      if (all_finite(stored)) return stored.data();
    }
    for (std::size_t i = 0; i < row.size(); ++i) {
      const ColumnKind kind = schema.types[i].kind;
      const bool absent = kind == ColumnKind::number && is_missing_number(row[i], missing);
      stored[i] = absent ? NAN : stored_value(kind, row[i], schema.offsets.empty() ? 0 : schema.offsets[i]);
      if (std::isinf(stored[i]))
        fail<DataError>("value {} of the row is infinite in float32; use NaN for a missing value", i + 1);
      if (std::isnan(stored[i]) && !stand_ins.empty()) stored[i] = stand_ins[i];
    }
    return stored.data();
  }

  /// Fills `mean`, without the targets' offsets.
  void run(const float* row) {
    const ScopedFloatMode float_mode;
    std::ranges::fill(mean, 0.0F);
    float count = 0;
    for (cpu::RowPredictor& member : members) {
      const std::span<const float> outputs = member.run(row);
      targets.decode(outputs, decoded);
      if (!all_finite(outputs) || !all_finite(decoded))
        fail<DataError>("the prediction overflows; check the row for values far outside the training data");
      ++count;
      for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += (decoded[i] - mean[i]) / count;
    }
    targets.order_quantiles(mean);
  }
};

Predictor::Predictor(const Model& model) {
  const FittedModel& fitted = Internals::fitted(model);
  const InputMap& map = fitted.input_map;
  workspace_ = std::make_unique<Workspace>(
      Workspace{fitted.schema, fitted.targets, map.is_plain() ? map.shift : std::vector<float>()});
  for (const Member& member : fitted.members)
    workspace_->members.emplace_back(member.network, map, member.parameters);
}

Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

std::size_t Predictor::features() const { return workspace_->schema.types.size(); }

float Predictor::code(std::size_t feature, std::string_view category) const {
  if (feature >= features() || workspace_->schema.types[feature].kind != ColumnKind::category)
    fail<DataError>("feature {}, counted from 0, is not one of the model's categories", feature);
  const Schema& schema = workspace_->schema;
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
  work.run(work.as_stored(row));
  for (std::size_t i = 0; i < work.targets.offsets.size(); ++i)
    work.mean[i] = static_cast<float>(work.mean[i] + work.targets.offsets[i]);
  return work.mean;
}

std::span<const double> Predictor::predict_float64(std::span<const double> row) {
  Workspace& work = *workspace_;
  work.run(work.as_stored(row));
  for (std::size_t i = 0; i < work.mean.size(); ++i)
    work.mean_float64[i] = work.mean[i] + work.targets.offset(i);
  return work.mean_float64;
}

}  // namespace sprintnn
