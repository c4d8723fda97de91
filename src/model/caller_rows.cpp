#include "model/caller_rows.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/text.hpp"
#include "data/offsets.hpp"

namespace sprintnn {
namespace {

/// Unlike `all_finite` it never stops early, so that it vectorises.
bool has_only_finite(std::span<const float> values) {
  unsigned others = 0;
  for (const float value : values) others |= std::abs(value) <= FLT_MAX ? 0U : 1U;
  return others == 0;
}

}  // namespace

RowStore::RowStore(const FittedModel& model)
    : offsets_(model.schema.offsets), stored_(model.schema.types.size()) {
  for (const ColumnType& type : model.schema.types) kinds_.push_back(type.kind);
  if (model.schema.reading) missing_ = model.schema.reading->missing_numbers();
  if (model.input_map.is_plain()) stand_ins_ = model.input_map.shift;
}

Index RowStore::rows_in(std::size_t values) const {
  if (values % kinds_.size() != 0)
    fail<DataError>("{} values are not whole rows, since the model takes {} features", values, features());
  return static_cast<Index>(values / kinds_.size());
}

bool RowStore::is_missing(Index feature, double value) const {
  return std::isnan(value) || (kinds_[feature] == ColumnKind::number && is_missing_number(value, missing_));
}

template <class Value>
Samples RowStore::store(std::span<const Value> rows, Index first_row) {
  // Even if these rows need no copy, since the next of their size may.
  if (stored_.size() < rows.size()) stored_.resize(rows.size());
  const std::span<float> stored = std::span(stored_).first(rows.size());
  const Index count = rows_in(rows.size());
  if (missing_.empty() && offsets_.empty()) {
    if constexpr (std::is_same_v<Value, float>) {
      if (has_only_finite(rows)) return {count, rows};
    } else {
      std::ranges::copy(rows, stored.begin());
      if (has_only_finite(stored)) return {count, stored};
    }
  }
  for (Index row = 0, at = 0; row < count; ++row) {
    for (Index i = 0; i < features(); ++i, ++at) {
      if (is_missing(i, rows[at])) {
        stored[at] = stand_ins_.empty() ? NAN : stand_ins_[i];
        continue;
      }
      stored[at] = stored_value(kinds_[i], rows[at], offsets_.empty() ? 0 : offsets_[i]);
      if (std::isfinite(stored[at])) continue;
      fail<DataError>("value {} of row {} is infinite in float32; use NaN for a missing value", i + 1,
                      first_row + row + 1);
    }
  }
  return {count, stored};
}

template Samples RowStore::store(std::span<const float>, Index);
template Samples RowStore::store(std::span<const double>, Index);

void require_room(const char* name, std::size_t size, Index rows, Index width) {
  if (static_cast<Index>(size) == rows * width) return;
  fail<DataError>("{} must have {}, {} for each of {}, not {}", name, count_of(rows * width, "value"), width,
                  count_of(rows, "row"), size);
}

void decode_checked(const TargetEncoding& targets, std::span<const float> outputs, std::span<float> values,
                    Index row) {
  targets.decode(outputs, values);
  if (all_finite(outputs) && all_finite(values)) return;
  fail<DataError>("the prediction overflows; check row {} for values far outside the training data", row + 1);
}

template <class Value>
void predict_mean(std::span<const std::unique_ptr<Engine>> engines, const TargetEncoding& targets,
                  const Samples& samples, Index first_row, std::span<float> decoded, std::span<Value> mean) {
  const Index width = targets.outputs();
  std::ranges::fill(mean, 0);
  Value count = 0;
  for (const std::unique_ptr<Engine>& engine : engines) {
    engine->bind(samples);
    engine->predict({.count = samples.rows});
    const std::span<const float> outputs = engine->outputs();
    ++count;
    for (Index row = 0; row < samples.rows; ++row) {
      decode_checked(targets, outputs.subspan(row * width, width), decoded, first_row + row);
      Value* const values = &mean[row * decoded.size()];
      for (std::size_t i = 0; i < decoded.size(); ++i) values[i] += (decoded[i] - values[i]) / count;
    }
  }
  // The rounding of a running mean can make quantiles cross.
  const std::size_t quantiles = targets.quantiles.size();
  for (std::size_t at = 0; quantiles > 1 && at < mean.size(); at += quantiles)
    std::ranges::sort(mean.subspan(at, quantiles));
  for (std::size_t at = 0; !targets.offsets.empty() && at < mean.size(); ++at)
    mean[at] = static_cast<Value>(mean[at] + targets.offset(at % decoded.size()));
}

template void predict_mean(std::span<const std::unique_ptr<Engine>>, const TargetEncoding&, const Samples&,
                           Index, std::span<float>, std::span<float>);
template void predict_mean(std::span<const std::unique_ptr<Engine>>, const TargetEncoding&, const Samples&,
                           Index, std::span<float>, std::span<double>);

}  // namespace sprintnn
