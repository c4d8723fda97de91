#include "data/targets.hpp"

#include <algorithm>
#include <cmath>
#include <compare>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/categories.hpp"
#include "data/multilabel.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kMostGuessedClasses = 20;
constexpr std::size_t kMostClasses = 65536;

const std::vector<double>& numbers_of(const Table& table, const TargetColumn& target) {
  if (!target.numbers.empty()) return target.numbers;
  const auto text =
      std::ranges::find_if(target.codes, [&](int code) { return !parse_number(target.spellings[code]); });
  fail<DataError>(
      "{}, row {}: the target {} is {}, but regression needs a number; correct it, or use --task classify",
      table.source, text - target.codes.begin() + 1, in_quotes(target.name),
      in_quotes(target.spellings[*text]));
}

EncodedTargets encode_classes(const Table& table, const std::vector<std::string>& classes) {
  TargetColumn target = with_spellings(table.targets.front());
  const Recoding recoding = match_categories(target.spellings, classes);
  EncodedTargets encoded{.classes = std::move(target.codes)};
  for (int& code : encoded.classes) code = recoding.codes[code];
  for (std::size_t i = 0; i < target.spellings.size(); ++i) {
    if (recoding.codes[i] == kUnknownCategory) encoded.unseen.push_back(target.spellings[i]);
  }
  return encoded;
}

/// Codes of classes start at 0 or 1, so a longer run of whole numbers that starts elsewhere is a score.
bool is_score(const std::set<double>& distinct) {
  constexpr std::size_t kFewestGrades = 5;
  return distinct.size() >= kFewestGrades && *distinct.begin() > 1 &&
         *distinct.rbegin() - *distinct.begin() + 1 == static_cast<double>(distinct.size());
}

void require_probabilities(const Table& table, const TargetColumn& target) {
  const auto outside =
      std::ranges::find_if(numbers_of(table, target), [](double value) { return value < 0 || value > 1; });
  if (outside == target.numbers.end()) return;
  fail<DataError>(
      "{}, row {}: the target {} is {}, but binary cross-entropy needs 0 to 1; choose another --loss",
      table.source, outside - target.numbers.begin() + 1, in_quotes(target.name), *outside);
}

std::optional<double> deviance_power(Loss loss, const TrainOptions& options) {
  if (loss == Loss::tweedie) return options.tweedie_power;
  if (loss == Loss::poisson || loss == Loss::gamma) return loss == Loss::poisson ? 1 : 2;
  return std::nullopt;
}

Spread first_spread(const TargetEncoding& encoding, const Table& table, std::size_t column) {
  if (encoding.link == Link::sigmoid) {
    require_probabilities(table, table.targets[column]);
    return {0, 1};
  }
  // An output of 0 then predicts the mean, and the deviance does not depend on the target's unit.
  if (encoding.power) {
    const double mean = spread_of(table.targets[column].numbers).mean;
    return {mean > 0 ? std::log(mean) : 0, 1};
  }
  return spread_of(encoding.values_to_scale(table, column));
}

/// Unlike `<`, this may sort NaN.
bool precedes_in_total_order(float a, float b) { return std::is_lt(std::strong_order(a, b)); }

double sigmoid(double z) { return 1 / (1 + std::exp(-z)); }

void log_softmax(std::span<const float> outputs, SoftmaxGroups groups, std::span<float> values) {
  const Index span = groups.size > 0 ? Index{groups.size} * groups.stride : std::ssize(outputs);
  for (Index block = 0; block < std::ssize(outputs); block += span) {
    for (Index first = block; first < block + groups.stride; ++first) {
      double largest = outputs[first];
      for (Index i = first; i < block + span; i += groups.stride)
        largest = std::max<double>(largest, outputs[i]);
      double sum = 0;
      for (Index i = first; i < block + span; i += groups.stride) sum += std::exp(outputs[i] - largest);
      for (Index i = first; i < block + span; i += groups.stride)
        values[i] = static_cast<float>(outputs[i] - largest - std::log(sum));
    }
  }
}

}  // namespace

TargetColumn with_spellings(const TargetColumn& target) {
  if (!target.codes.empty()) return {target.name, target.spellings, target.codes};
  std::map<double, int> codes;
  for (const double value : target.numbers) codes.emplace(value, 0);
  TargetColumn spelt{target.name};
  for (auto& [value, code] : codes) {
    code = static_cast<int>(spelt.spellings.size());
    spelt.spellings.push_back(fmt::format("{}", value));
  }
  spelt.codes.reserve(target.numbers.size());
  for (const double value : target.numbers) spelt.codes.push_back(codes.at(value));
  return spelt;
}

std::vector<std::string> classes_of(const TargetColumn& target) {
  return target.codes.empty() ? with_spellings(target).spellings : target.spellings;
}

Task guess_task(const Table& table) {
  if (table.targets.size() != 1) return has_worded_labels(table) ? Task::multilabel : Task::regress;
  const TargetColumn& target = table.targets.front();
  if (target.kind == TargetKind::classes) return Task::classify;
  if (target.kind == TargetKind::numbers) return Task::regress;
  if (target.numbers.empty()) {
    // A stray word among many different numbers is a mistake to report, not a class.
    const std::size_t numbers = std::ranges::count_if(
        target.spellings, [](const std::string& text) { return parse_number(text).has_value(); });
    return numbers > kMostGuessedClasses && 2 * numbers > target.spellings.size() ? Task::regress
                                                                                  : Task::classify;
  }
  const std::size_t rows = target.numbers.size();
  const std::size_t most =
      target.kind == TargetKind::integer_file ? std::max(kMostGuessedClasses, rows / 2) : kMostGuessedClasses;
  std::set<double> distinct;
  for (const double value : target.numbers) {
    distinct.insert(value);
    if (value != std::floor(value) || distinct.size() > most) return Task::regress;
  }
  if (target.kind == TargetKind::unknown && is_score(distinct)) return Task::regress;
  return distinct.size() < rows || rows == 2 ? Task::classify : Task::regress;
}

TargetEncoding TargetEncoding::fit(const Table& table, Task task, Loss loss, const TrainOptions& options) {
  TargetEncoding encoding;
  for (const TargetColumn& target : table.targets) encoding.names.push_back(target.name);
  if (loss == Loss::cross_entropy) encoding.link = Link::softmax;
  if (loss == Loss::binary_cross_entropy) encoding.link = Link::sigmoid;

  if (task == Task::regress) {
    encoding.power = deviance_power(loss, options);
    if (encoding.power || options.target_transform == TargetTransform::log) encoding.link = Link::exp;
    encoding.set_quantiles(options.quantiles);
    encoding.require_learnable(table);
    for (std::size_t column = 0; column < encoding.columns().size(); ++column)
      encoding.spreads.push_back(first_spread(encoding, table, column));
    return encoding;
  }
  if (task == Task::multilabel) {
    for (const TargetColumn& target : table.targets)
      std::ranges::copy(answers_of(table, target), std::back_inserter(encoding.answers));
    encoding.spreads.assign(table.targets.size(), {0, 1});
    return encoding;
  }
  encoding.classes = classes_of(table.targets.front());
  if (encoding.classes.size() < 2 || encoding.classes.size() > kMostClasses) {
    fail<DataError>(
        "{}: the target {} has {} distinct value(s), and classification needs from 2 to {}; check --target, "
        "or use --task regress",
        table.source, in_quotes(encoding.names.front()), encoding.classes.size(), kMostClasses);
  }
  if (encoding.classes.size() > kMostGuessedClasses && std::ssize(encoding.classes) == table.rows &&
      table.targets.front().kind == TargetKind::unknown) {
    fail<DataError>("{}: the target {} differs in every row, so it has no classes to learn; check --target",
                    table.source, in_quotes(encoding.names.front()));
  }
  return encoding;
}

void TargetEncoding::set_quantiles(std::vector<double> wanted) {
  quantiles = std::move(wanted);
  for (const std::string& name : names) {
    for (const double quantile : quantiles) quantile_columns.push_back(fmt::format("{}_q{}", name, quantile));
  }
}

void TargetEncoding::scale(std::size_t column, Spread spread) {
  // Nearer to 0, float32 resolves a standard deviation into more than ten thousand steps.
  constexpr double kDeviationsFromZero = 1024;
  spreads[column] = spread;
  if (link == Link::exp) return;
  offsets.resize(spreads.size());
  offsets[column] = std::abs(spread.mean) > kDeviationsFromZero * spread.deviation ? spread.mean : 0;
  if (std::ranges::count(offsets, 0.0) == std::ssize(offsets)) offsets.clear();
}

int TargetEncoding::outputs() const {
  return classes.size() == 2 && link == Link::sigmoid ? 1 : static_cast<int>(columns().size());
}

std::size_t TargetEncoding::central_column(std::size_t target) const {
  const auto nearest =
      std::ranges::min_element(quantiles, {}, [](double quantile) { return std::abs(quantile - 0.5); });
  return target * columns_per_target() + (nearest - quantiles.begin());
}

std::optional<TargetEncoding> TargetEncoding::as_class_scores() const {
  const auto is_unscaled = [](const Spread& spread) { return spread.mean == 0 && spread.deviation == 1; };
  if (link != Link::identity || names.size() < 2 || !std::ranges::all_of(spreads, is_unscaled))
    return std::nullopt;
  TargetEncoding scores{{"label"}, link, {}, {}};
  for (std::size_t i = 0; i < spreads.size(); ++i) scores.classes.push_back(std::to_string(i));
  return scores;
}

void TargetEncoding::require_learnable(const Table& table) const {
  if (task() != Task::regress) return;
  for (const TargetColumn& target : table.targets) {
    const std::vector<double>& values = numbers_of(table, target);
    const auto outside = std::ranges::find_if_not(values, [&](double value) { return can_learn(value); });
    if (outside == values.end()) continue;
    fail<DataError>("{}, row {}: the target {} is {}, but {} needs values {}; {}", table.source,
                    outside - values.begin() + 1, in_quotes(target.name), *outside,
                    power ? "this loss" : "its logarithm", can_learn(0) ? "of 0 or more" : "above 0",
                    *outside == 0 ? "for a target with zeros, use --loss poisson or --loss tweedie alone"
                                  : "correct it, or use --loss squared alone");
  }
}

std::vector<double> TargetEncoding::values_to_scale(const Table& table, std::size_t column) const {
  std::vector<double> values = numbers_of(table, table.targets[column / columns_per_target()]);
  if (link == Link::exp) std::ranges::for_each(values, [](double& value) { value = std::log(value); });
  return values;
}

float TargetEncoding::encode(std::size_t column, double value) const {
  const auto [mean, deviation] = spreads[column];
  if (power) return static_cast<float>(value * std::exp(-mean));
  if (link == Link::exp) value = std::log(value);
  return deviation != 0 ? static_cast<float>((value - mean) / deviation) : 0;
}

EncodedTargets TargetEncoding::encode(const Table& table) const {
  if (table.targets.size() != names.size()) {
    fail<DataError>(
        "{}: it has {} target column(s), but the model predicts {}; give the same targets as in training",
        table.source, table.targets.size(), names.size());
  }
  if (task() == Task::classify) return encode_classes(table, classes);
  if (task() == Task::multilabel) return {.numbers = encode_labels(table, answers)};
  const std::size_t width = columns().size();
  std::vector<float> numbers(table.rows * width);
  for (std::size_t column = 0; column < width; ++column) {
    const std::vector<double>& values = numbers_of(table, table.targets[column / columns_per_target()]);
    for (std::size_t row = 0; row < values.size(); ++row)
      numbers[row * width + column] = encode(column, values[row]);
  }
  return {.numbers = std::move(numbers)};
}

void TargetEncoding::decode(std::span<const float> outputs, std::span<float> values) const {
  if (link == Link::log_softmax || groups.size > 0) {
    log_softmax(outputs, groups, values);
    if (link == Link::softmax) std::ranges::for_each(values, [](float& value) { value = std::exp(value); });
    return;
  }
  if (task() != Task::classify) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double value = link == Link::sigmoid ? sigmoid(outputs[i]) : outputs[i];
      const double scaled = (spreads[i].mean - offset(i)) + spreads[i].deviation * value;
      values[i] = static_cast<float>(link == Link::exp ? std::exp(scaled) : scaled);
    }
    order_quantiles(values);
    return;
  }
  if (outputs.size() == 1) {
    values[0] = static_cast<float>(sigmoid(-outputs[0]));
    values[1] = static_cast<float>(sigmoid(outputs[0]));
    return;
  }
  // An imported classifier may give scores that are no probabilities.
  if (link == Link::identity) {
    std::ranges::copy(outputs, values.begin());
    return;
  }
  // Sigmoids, one class against the rest, are normalised too, by way of their logarithms.
  const auto log_score = [&](float z) {
    return link == Link::softmax ? z : std::min(z, 0.0F) - std::log1p(std::exp(-std::abs(z)));
  };
  const float largest = log_score(std::ranges::max(outputs));
  float sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    sum += values[i] = std::exp(log_score(outputs[i]) - largest);
  for (float& value : values) value /= sum;
}

void TargetEncoding::order_quantiles(std::span<float> values) const {
  for (std::size_t first = 0; quantiles.size() > 1 && first < values.size(); first += quantiles.size())
    std::ranges::sort(values.subspan(first, quantiles.size()), precedes_in_total_order);
}

std::size_t TargetEncoding::source_of(std::size_t column, std::span<const float> outputs) const {
  if (quantiles.size() < 2) return column;
  const std::size_t count = quantiles.size();
  const std::size_t rank = column % count;
  const std::span<const float> own = outputs.subspan(column - rank, count);
  // This may not allocate. It starts with the column's own output, which is right unless the outputs cross.
  for (std::size_t place = rank;; place = (place + 1) % count) {
    std::size_t before = 0;
    for (std::size_t i = 0; i < count; ++i)
      before += (i < place ? !precedes_in_total_order(own[place], own[i])
                           : precedes_in_total_order(own[i], own[place]))
                    ? 1
                    : 0;
    if (before == rank) return column - rank + place;
  }
}

}  // namespace sprintnn
