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

namespace sprintnn {
namespace {

/// Plenty for quantiles.
constexpr Index kMostSampledRows = 1 << 15;
constexpr int kEmbeddingWidth = 16;

/// Values that cut sorted numbers into bins of equal counts. A value that fills many bins, such as the 0 of a
/// sparse column, counts as one, so that the others share the rest.
std::vector<double> bin_edges(const std::vector<double>& sorted, int bins) {
  std::vector<double> distinct;
  std::vector<double> counts;
  for (const double value : sorted) {
    if (distinct.empty() || value != distinct.back()) {
      distinct.push_back(value);
      counts.push_back(0);
    }
    ++counts.back();
  }
  if (std::ssize(distinct) <= bins + 1) return distinct;
  for (int round = 0; round < 20; ++round) {
    const double share = std::max(1.0, std::reduce(counts.begin(), counts.end()) / bins);
    for (double& count : counts) count = std::min(count, share);
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  std::vector<double> edges;
  edges.reserve(bins + 1);
  for (int bin = 0; bin < bins; ++bin)
    edges.push_back(distinct[std::ranges::lower_bound(counts, counts.back() * bin / bins) - counts.begin()]);
  edges.push_back(distinct.back());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  return edges;
}

RowOrder sampled_rows(Index rows) {
  if (rows <= kMostSampledRows) return {.count = rows};
  return {.count = kMostSampledRows, .split = {static_cast<unsigned>(rows), 1}};
}

class EncodingFitter {
 public:
  EncodingFitter(const Table& table, const EncodingOptions& options)
      : table_(table), sample_(table.excerpt(sampled_rows(table.rows))), options_(options) {
    encoding_.map.columns = table.features();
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
      encoding_.embeddings.push_back({feature, categories, kEmbeddingWidth});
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
    const std::vector<double> values = sample(feature, summary);
    const Spread spread = spread_of(values);
    const double median = values[values.size() / 2];
    if (options_.bins) {
      const double quartiles = values[3 * values.size() / 4] - values[values.size() / 4];
      add(feature, InputShape::soft_clip, median,
          quartiles > 0 ? quartiles / kNormalQuartileRange : spread.deviation);
      if (*options_.bins > 1) add_bins(feature, bin_edges(values, *options_.bins), median);
    } else {
      add(feature, InputShape::linear, spread.mean, spread.deviation);
    }
    if (table_.types[feature].kind == ColumnKind::date) add_cycles(feature, values);
  }

  /// Each ramp rises away from the median, so that a missing value, which gives zeros, is a typical one.
  void add_bins(int feature, const std::vector<double>& edges, double median) {
    for (std::size_t i = 1; edges.size() > 2 && i < edges.size(); ++i) {
      const double width = edges[i] - edges[i - 1];
      const bool above = edges[i] - median > median - edges[i - 1];
      add(feature, InputShape::ramp, above ? edges[i - 1] : edges[i], above ? width : -width);
    }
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
};

}  // namespace

Network InputEncoding::empty_network() const {
  int inputs = map.inputs();
  for (const Embedding& embedding : embeddings) inputs += embedding.width;
  return Network(inputs, embeddings);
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
  if (!options.bins && !table.has_missing() && std::ranges::all_of(table.types, is_plain))
    return {fit_feature_scaling(table)};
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
