#include "train/category_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/scaling.hpp"

namespace sprintnn {
namespace {

constexpr int kInnerFolds = kCodesForStatistics - 1;

/// A class counts as a one-hot row, of which the first value follows from the others.
double target_on_axis(const TrainingData& data, Index row, int axis) {
  if (!data.encoded.classes.empty()) return data.encoded.classes[row] == axis + 1 ? 1 : 0;
  // Targets are standardised, and an outlier must not decide.
  return std::clamp(data.encoded.numbers[row * data.targets.outputs() + axis], -4.0F, 4.0F);
}

/// For each code with its inner fold, the sum of `term(row)`. Each category's last code gets the total, and
/// the others that total less their own fold.
template <class Term>
std::vector<double> sums_without_folds(const TrainingData& data, const Embedding& embedding,
                                       const RowOrder& rows, Term term) {
  std::vector<double> sums(embedding.categories);
  for (Index i = 0; i < rows.count; ++i) {
    if (const int code = embedding.code(data.table.value(rows[i], embedding.source)); code >= 0)
      sums[code] += term(rows[i]);
  }
  for (auto first = sums.begin(); first != sums.end(); first += kCodesForStatistics) {
    const double total = std::reduce(first, first + kInnerFolds);
    std::for_each(first, first + kCodesForStatistics, [=](double& sum) { sum = total - sum; });
  }
  return sums;
}

/// What the categories' counts and their sums of a standardised target show.
struct Evidence {
  /// In standard deviations of chance: how much the categories' means differ, and follow their counts.
  double of_effects = 0;
  double of_counts = 0;
  /// A mean is drawn towards 0 as if it had so many more rows there. This is the variance within the
  /// categories over that between them, by the method of moments.
  double prior_rows = 0;

  Evidence(std::span<const double> counts, std::span<const double> sums) {
    double rows = 0;
    double groups = 0;
    double repeats = 0;
    double excess = 0;
    double logs = 0;
    double squared_logs = 0;
    double along_logs = 0;
    for (std::size_t code = kInnerFolds; code < counts.size(); code += kCodesForStatistics) {
      const double count = counts[code];
      if (count == 0) continue;
      rows += count;
      repeats += count - 1;
      groups += count > 1 ? 1 : 0;
      excess += count > 1 ? sums[code] * sums[code] / count - 1 : 0;
      logs += count * std::log(count);
      squared_logs += count * std::log(count) * std::log(count);
      along_logs += sums[code] * std::log(count);
    }
    if (groups == 0) return;
    const double between = excess / repeats;
    of_effects = excess / std::sqrt(2 * groups);
    of_counts = std::abs(along_logs) / std::sqrt(std::max(1.0, squared_logs - logs * logs / rows));
    prior_rows = std::max(0.5, (1 - between) / between);
  }
};

/// Statistics that chance explains are left at 0, since even a weak input of noise does harm.
void fill_table(const TrainingData& data, const Embedding& embedding, const RowOrder& rows,
                std::span<float> table) {
  constexpr double kSignificant = 3;
  // Both bring the inputs to about the size of a scaled number.
  constexpr double kCountScale = 0.25;
  constexpr double kEffectScale = 2;
  std::ranges::fill(table, 0.0F);
  const std::vector<double> counts = sums_without_folds(data, embedding, rows, [](Index) { return 1.0; });
  bool counts_matter = false;
  for (int axis = 0; axis + 1 < embedding.width; ++axis) {
    std::vector<double> targets(rows.count);
    for (Index i = 0; i < rows.count; ++i) targets[i] = target_on_axis(data, rows[i], axis);
    const Spread spread = spread_of(targets);
    const std::vector<double> sums = sums_without_folds(data, embedding, rows, [&](Index row) {
      return spread.deviation > 0 ? (target_on_axis(data, row, axis) - spread.mean) / spread.deviation : 0;
    });
    const Evidence evidence(counts, sums);
    counts_matter = counts_matter || std::max(evidence.of_effects, evidence.of_counts) > kSignificant;
    for (std::size_t code = 0; evidence.of_effects > kSignificant && code < counts.size(); ++code)
      table[code * embedding.width + axis + 1] =
          static_cast<float>(kEffectScale * sums[code] / (counts[code] + evidence.prior_rows));
  }
  for (std::size_t code = 0; counts_matter && code < counts.size(); ++code)
    table[code * embedding.width] = static_cast<float>(kCountScale * std::log1p(counts[code]));
}

}  // namespace

int statistics_width(const TrainingData& data) {
  constexpr int kMostAxes = 15;
  const int axes = data.encoded.classes.empty() ? data.targets.outputs()
                                                : static_cast<int>(data.targets.classes.size()) - 1;
  return 1 + std::min(axes, kMostAxes);
}

TrainingData with_inner_folds(TrainingData data) {
  if (data.inputs.summarised.empty()) return data;
  Table table = data.table;
  std::vector<float> values = table.copy_features({.count = table.rows});
  for (const int index : data.inputs.summarised) {
    Embedding& embedding = data.inputs.embeddings[index];
    const unsigned key = random_key(0, Stream::inner_folds, index);
    for (Index row = 0; row < table.rows; ++row) {
      float& value = values[row * table.features() + embedding.source];
      const auto fold = static_cast<int>(random_bits(key, static_cast<unsigned>(row)) % kInnerFolds);
      if (const int code = embedding.code(value); code >= 0)
        value = static_cast<float>(code * kCodesForStatistics + fold);
    }
    embedding.categories *= kCodesForStatistics;
  }
  const std::span<const float> view = values;
  table.keep_floats(view, std::move(values));
  TrainingData result = data.with_features(std::move(table));
  result.has_inner_folds = true;
  return result;
}

void fill_statistics(const TrainingData& data, const MemberJob& job, std::span<float> parameters) {
  for (const int index : data.has_inner_folds ? data.inputs.summarised : std::vector<int>()) {
    const Parameter& table = job.network.tables()[index];
    fill_table(data, job.network.embeddings()[index], job.rows.training,
               parameters.subspan(table.offset, table.count));
  }
}

Member without_inner_folds(const TrainingData& data, const Member& member) {
  const Network& trained = member.network;
  std::vector<Embedding> embeddings = trained.embeddings();
  std::vector<float> parameters(member.parameters.begin(), member.parameters.begin() + trained.first_table());
  for (int index = 0; index < std::ssize(embeddings); ++index) {
    const Index codes = std::ranges::count(data.inputs.summarised, index) > 0 ? kCodesForStatistics : 1;
    Embedding& embedding = embeddings[index];
    embedding.categories /= static_cast<int>(codes);
    for (Index category = 0; category < embedding.categories; ++category) {
      const Index last = trained.tables()[index].offset + ((category + 1) * codes - 1) * embedding.width;
      std::ranges::copy(std::span(member.parameters).subspan(last, embedding.width),
                        std::back_inserter(parameters));
    }
  }
  Network network(trained.inputs(), std::move(embeddings));
  for (const Node& node : std::span(trained.nodes()).subspan(1)) network.add(node.op, node.operands);
  for (int i = 0; i < std::ssize(trained.parameters()); ++i)
    network.set_update_rule(i, trained.parameters()[i].update);
  return {std::move(network), std::move(parameters)};
}

}  // namespace sprintnn
