#include "model/input_encoding.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/random.hpp"
#include "core/text.hpp"
#include "data/scaling.hpp"
#include "data/summary.hpp"
#include "model/number_knots.hpp"

namespace sprintnn {
namespace {

/// Plenty for quantiles.
constexpr Index kMostSampledRows = 1 << 15;
constexpr int kEmbeddingWidth = 16;

RowOrder sampled_rows(Index rows) {
  if (rows <= kMostSampledRows) return {.count = rows};
  return {.count = kMostSampledRows, .split = {static_cast<unsigned>(rows), 1}};
}

/// Whether over a tenth of the rows lie in categories too small to learn an embedding from. Codes are floats.
bool suits_statistics(std::span<const Index> counts) {
  constexpr Index kRowsToEmbed = 100;
  Index rare = 0;
  for (const Index count : counts) rare += count < kRowsToEmbed ? count : 0;
  return 10 * rare > std::reduce(counts.begin(), counts.end()) &&
         std::ssize(counts) * kCodesForStatistics <= Index{1} << FLT_MANT_DIG;
}

class EncodingFitter {
 public:
  EncodingFitter(const Table& table, const EncodingOptions& options)
      : table_(table), sample_(table.excerpt(sampled_rows(table.rows))), options_(options) {
    encoding_.map.columns = table.features();
    encoding_.scalings = options.scalings;
  }

  InputEncoding fit(const std::vector<FeatureSummary>& summaries) && {
    for (int feature = 0; feature < table_.features(); ++feature) {
      const FeatureSummary& summary = summaries[feature];
      if (summary.least < summary.greatest) {
        if (table_.types[feature].kind == ColumnKind::category) {
          add_category(feature);
        } else {
          add_number(feature, summary);
        }
      } else if (options_.keep_constants && summary.missing < table_.rows &&
                 table_.types[feature].kind != ColumnKind::category) {
        encoding_.map.add(feature, InputShape::linear, summary.least, 0);
      }
      if (summary.missing > 0 && summary.missing < table_.rows) add(feature, InputShape::missing, 0, 1);
    }
    add_postponed_numbers();
    // A network needs an input, even where the data offers none.
    if (encoding_.map.inputs() == 0) encoding_.map.add(0, InputShape::linear, 0, 0);
    return std::move(encoding_);
  }

 private:
  void add(int feature, InputShape shape, double shift, double unit) {
    encoding_.map.add(feature, shape, static_cast<float>(shift),
                      static_cast<float>(std::clamp<double>(1 / unit, -FLT_MAX, FLT_MAX)));
  }

  void add_category(int feature) {
    constexpr Index kRowsToSpare = 100;
    const std::vector<Index> counts = table_.category_counts(feature);
    // A category seen once could only be memorised. It stays "unknown", which the model thereby learns.
    const Index fewest = std::ranges::count(options_.noise, feature) > 0 ? options_.common_rows
                         : table_.rows < kRowsToSpare                    ? 1
                                                                         : 2;
    const int categories = static_cast<int>(counts.size());
    if (std::ranges::count_if(counts, [&](Index count) { return count >= fewest; }) > kMostOneHot) {
      const bool summarised = options_.statistics > 0 && suits_statistics(counts);
      if (summarised) encoding_.summarised.push_back(static_cast<int>(encoding_.embeddings.size()));
      encoding_.embeddings.push_back(
          {feature, categories, summarised ? options_.statistics : kEmbeddingWidth});
      return;
    }
    for (int code = 0; code < categories; ++code) {
      if (counts[code] >= fewest) add(feature, InputShape::equals, code, 1);
    }
  }

  /// Sorted, and never constant.
  [[nodiscard]] std::vector<double> sample(int feature, const FeatureSummary& summary) const {
    std::vector<double> values;
    for (Index row = 0; row < sample_.rows; ++row) {
      if (const float value = sample_.value(row, feature); !std::isnan(value)) values.push_back(value);
    }
    if (values.empty() || std::ranges::min(values) == std::ranges::max(values))
      values.insert(values.end(), {summary.least, summary.greatest});
    std::ranges::sort(values);
    return values;
  }

  void add_number(int feature, const FeatureSummary& summary) {
    std::vector<double> values = sample(feature, summary);
    // Waves, bins and quantiles would add nothing to a number of two values.
    const bool is_postponed =
        options_.numbers_last && *std::ranges::upper_bound(values, values.front()) < values.back();
    if (!is_postponed) {
      const Scaling first = options_.scalings.front();
      add_scaled(feature, values,
                 options_.numbers_last && first == Scaling::quantile ? Scaling::robust : first);
      add_bins(feature, values);
    }
    if (table_.types[feature].kind == ColumnKind::date) add_cycles(feature, values);
    if (is_postponed) postponed_.emplace_back(feature, std::move(values));
  }

  void add_postponed_numbers() {
    const int before_bins = encoding_.map.inputs();
    for (const auto& [feature, values] : postponed_) add_bins(feature, values);
    encoding_.bins = encoding_.map.inputs() - before_bins;
    encoding_.numbers = static_cast<int>(postponed_.size());
    for (const Scaling scaling : options_.scalings) {
      for (const auto& [feature, values] : postponed_) add_scaled(feature, values, scaling);
    }
  }

  void add_scaled(int feature, const std::vector<double>& values, Scaling scaling) {
    const Spread spread = spread_of(values);
    if (scaling == Scaling::quantile) {
      encoding_.map.ramps[encoding_.map.inputs()] = quantile_ramps(values);
      add(feature, InputShape::quantile, 0, 1);
    } else if (scaling == Scaling::robust) {
      const double quartiles = values[3 * values.size() / 4] - values[values.size() / 4];
      add(feature, InputShape::soft_clip, values[values.size() / 2],
          quartiles > 0 ? quartiles / kNormalQuartileRange : spread.deviation);
    } else {
      add(feature, InputShape::linear, spread.mean, spread.deviation);
    }
  }

  void add_bins(int feature, const std::vector<double>& values) {
    if (options_.bins < 2) return;
    for (const Ramp& ramp : bin_ramps(values, options_.bins))
      encoding_.map.add(feature, InputShape::ramp, ramp.shift, ramp.scale);
  }

  void add_cycles(int feature, const std::vector<double>& days) {
    const double origin = std::floor(days[days.size() / 2]);
    const auto add_cycle = [&](double period, int harmonics) {
      for (int harmonic = 1; harmonic <= harmonics; ++harmonic) {
        const double length = period / harmonic;
        for (const double phase : {0.0, length / 4})
          add(feature, InputShape::sine, origin - phase, length / (2 * std::numbers::pi));
      }
    };
    constexpr double kDaysInYear = 365.2425;
    const double span = days.back() - days.front();
    if (span > kDaysInYear) add_cycle(kDaysInYear, 2);
    if (span > 14) add_cycle(7, 3);  // Three harmonics tell all seven days apart.
    if (std::ranges::any_of(days, [](double day) { return day != std::floor(day); })) add_cycle(1, 3);
  }

  const Table& table_;
  Table sample_;
  const EncodingOptions& options_;
  InputEncoding encoding_;
  /// The features of the numbers that come last, and their sorted samples.
  std::vector<std::pair<int, std::vector<double>>> postponed_;
};

}  // namespace

Network InputEncoding::empty_network() const {
  int inputs = map.inputs();
  for (const Embedding& embedding : embeddings) inputs += embedding.width;
  return Network(inputs, embeddings);
}

PeriodicColumns InputEncoding::periodic_columns(Scaling scaling, bool with_bins, int waves) const {
  const int after_bins = empty_network().inputs() - numbers * static_cast<int>(scalings.size());
  const auto place = static_cast<int>(std::ranges::find(scalings, scaling) - scalings.begin());
  return {after_bins - (with_bins ? 0 : bins), after_bins + place * numbers, numbers, waves};
}

int usual_bins(const Table& table) {
  constexpr Index kMostBins = 32;
  constexpr Index kFewestBins = 4;
  constexpr Index kBinnedInputs = 384;
  constexpr Index kRowsForBin = 80;
  const Index numbers =
      table.features() - std::ranges::count(table.types, ColumnKind::category, &ColumnType::kind);
  const Index bins =
      std::min({kMostBins, kBinnedInputs / std::max<Index>(numbers, 1), table.rows / kRowsForBin});
  return bins < kFewestBins ? 0 : static_cast<int>(bins);
}

InputEncoding fit_input_encoding(const Table& table, const EncodingOptions& options) {
  const auto is_plain = [](const ColumnType& type) {
    return type.kind == ColumnKind::number || type.kind == ColumnKind::boolean;
  };
  if (options.scalings == std::vector{Scaling::standard} && options.bins < 2 && !table.has_missing() &&
      std::ranges::all_of(table.types, is_plain))
    return {.map = fit_feature_scaling(table), .numbers = table.features()};
  return EncodingFitter(table, options).fit(summarize_features(table));
}

std::string embedded_column(const Header& header, const ColumnRoles& roles, const Embedding& embedding) {
  return in_quotes(header.name(roles.features[embedding.source]));
}

InputMap allowing_missing(InputMap map) {
  if (!map.is_plain()) return map;
  map.columns = map.inputs();
  map.source.resize(map.columns);
  std::iota(map.source.begin(), map.source.end(), 0);
  map.shape.assign(map.columns, InputShape::linear);
  return map;
}

}  // namespace sprintnn
