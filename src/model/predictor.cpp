#include "sprintnn/predictor.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cpu/row_predictor.hpp"
#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/float_mode.hpp"
#include "data/categories.hpp"
#include "model/internals.hpp"

namespace sprintnn {

struct Predictor::Workspace {
  std::vector<ColumnType> types;
  TargetEncoding targets;
  /// For a plain map, which knows no missing values: the value of each feature that it takes to 0.
  std::vector<float> stand_ins;
  std::vector<cpu::RowPredictor> members = {};
  std::vector<float> filled = std::vector<float>(types.size());
  std::vector<float> decoded = std::vector<float>(targets.columns().size());
  std::vector<float> mean = decoded;

  const float* without_gaps(std::span<const float> row) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (std::isinf(row[i]))
        fail<DataError>("value {} of the row is infinite in float32; use NaN for a missing value", i + 1);
      filled[i] = std::isnan(row[i]) && !stand_ins.empty() ? stand_ins[i] : row[i];
    }
    return filled.data();
  }
};

Predictor::Predictor(const Model& model) {
  const FittedModel& fitted = Internals::fitted(model);
  const InputMap& map = fitted.input_map;
  workspace_ = std::make_unique<Workspace>(
      Workspace{fitted.schema.types, fitted.targets, map.is_plain() ? map.shift : std::vector<float>()});
  for (const Member& member : fitted.members)
    workspace_->members.emplace_back(member.network, map, member.parameters);
}

Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

std::size_t Predictor::features() const { return workspace_->types.size(); }

float Predictor::code(std::size_t feature, std::string_view category) const {
  if (feature >= features() || workspace_->types[feature].kind != ColumnKind::category)
    fail<DataError>("feature {}, counted from 0, is not one of the model's categories", feature);
  const std::string spelling(category);
  return static_cast<float>(
      match_categories({&spelling, 1}, workspace_->types[feature].categories).codes.front());
}

std::span<const float> Predictor::predict(std::span<const float> row) {
  Workspace& work = *workspace_;
  if (row.size() != features())
    fail<DataError>("the row has {} values, but the model takes {} features", row.size(), features());
  const ScopedFloatMode float_mode;
  const float* const values = all_finite(row) ? row.data() : work.without_gaps(row);
  std::ranges::fill(work.mean, 0.0F);
  float count = 0;
  for (cpu::RowPredictor& member : work.members) {
    const std::span<const float> outputs = member.run(values);
    if (!all_finite(outputs))
      fail<DataError>("the prediction overflows; check the row for values far outside the training data");
    work.targets.decode(outputs, work.decoded);
    ++count;
    for (std::size_t i = 0; i < work.mean.size(); ++i)
      work.mean[i] += (work.decoded[i] - work.mean[i]) / count;
  }
  return work.mean;
}

}  // namespace sprintnn
