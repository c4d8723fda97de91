#include "data/table.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/categories.hpp"
#include "data/features.hpp"
#include "data/gpu_features.hpp"

namespace sprintnn {

void check_row_count(Index rows, const std::string& source) {
  if (rows == 0) fail<DataError>("{}: there are no rows of data; check that this is the right file", source);
  if (rows > kMostRows)
    fail<DataError>("{}: {} rows are more than the limit of {}; use fewer", source, rows, kMostRows);
}

std::vector<std::string> TargetColumn::settle(std::optional<Spelling> rule) {
  if (codes.empty()) return {};
  std::vector<Index> counts(spellings.size());
  for (const int code : codes) ++counts[code];
  bool only_numbers = true;
  for (std::size_t i = 0; i < spellings.size(); ++i)
    only_numbers = only_numbers && (counts[i] == 0 || parse_number(spellings[i]));
  Recoding sorted = sort_categories(spellings, counts,
                                    rule.value_or(only_numbers ? Spelling::any_number : Spelling::any_case));
  spellings = std::move(sorted.categories);
  for (int& code : codes) code = sorted.codes[code];

  std::vector<double> values;
  for (const std::string& text : spellings) {
    if (const std::optional<double> number = parse_number(text)) values.push_back(*number);
  }
  numbers.resize(values.size() == spellings.size() ? codes.size() : 0);
  for (std::size_t row = 0; row < numbers.size(); ++row) numbers[row] = values[codes[row]];
  return sorted.notes;
}

std::string TargetColumn::spelling(Index row) const {
  return codes.empty() ? fmt::format("{}", numbers[row]) : spellings[codes[row]];
}

void TargetColumn::require_numbers(std::string_view source) const {
  for (Index row = 0; numbers.empty() && row < rows(); ++row) {
    if (parse_number(spelling(row))) continue;
    fail<DataError>("{}, row {}: {} in the column {} is not a number; correct it", source, row + 1,
                    in_quotes(spelling(row)), in_quotes(name));
  }
}

Samples Table::samples(std::span<const int> classes, std::span<const float> numbers,
                       std::span<const float> row_weights) const {
  if (on_gpu) return {rows, on_gpu->values, {}, classes, numbers, row_weights, on_gpu->column_major, true};
  return {rows, floats, bytes, classes, numbers, row_weights};
}

std::vector<float> Table::copy_features(const RowOrder& order) const {
  if (on_gpu) return on_gpu->fetch(order);
  std::vector<float> values;
  values.reserve(order.count * features());
  for (Index i = 0; i < order.count; ++i) {
    const Index row = order[i];
    for (int feature = 0; feature < features(); ++feature) values.push_back(value(row, feature));
  }
  return values;
}

Table Table::excerpt(const RowOrder& order) const {
  std::vector<float> values = copy_features(order);
  Table part;
  part.roles.features = roles.features;
  part.rows = order.count;
  const std::span<const float> view = values;
  part.keep_floats(view, std::move(values));
  return part;
}

Table Table::with_rows(std::span<const Index> chosen) const {
  const auto pick = [&]<class Values>(const Values& all, std::size_t width) {
    std::vector<typename Values::value_type> picked;
    picked.reserve(all.empty() ? 0 : chosen.size() * width);
    for (std::size_t i = 0; !all.empty() && i < chosen.size(); ++i)
      std::copy_n(all.begin() + chosen[i] * static_cast<Index>(width), width, std::back_inserter(picked));
    return picked;
  };
  Table part = *this;
  part.rows = std::ssize(chosen);
  part.on_gpu = nullptr;
  part.bytes = pick(bytes, features());
  part.weights = pick(weights, 1);
  part.split_keys = pick(split_keys, 1);
  part.files = pick(files, 1);
  part.kept = pick(kept, kept_names.size());
  for (TargetColumn& target : part.targets) {
    target.codes = pick(target.codes, 1);
    target.numbers = pick(target.numbers, 1);
  }
  for (KnownDerivative& known : part.derivatives) known.values = pick(known.values, 1);
  std::vector<float> values =
      on_gpu ? pick(on_gpu->fetch({.count = rows}), features()) : pick(floats, features());
  const std::span<const float> view = values;
  part.keep_floats(view, std::move(values));
  return part;
}

Table Table::subset(std::span<const Index> chosen) const {
  Table part = with_rows(chosen);
  for (TargetColumn& target : part.targets) target.settle(Spelling::exact);
  if (roles.for_model) return part;
  std::vector<float> values(part.floats.begin(), part.floats.end());
  const std::span<const float> view = settle_features(part, values, false);
  part.keep_floats(view, std::move(values));
  return part;
}

std::optional<Table> Table::without_weightless_rows() const {
  const Index weightless = std::ranges::count(weights, 0.0F);
  if (weightless == 0 || weightless == rows) return std::nullopt;
  std::vector<Index> chosen;
  for (Index row = 0; row < rows; ++row) {
    if (weights[row] > 0) chosen.push_back(row);
  }
  return subset(chosen);
}

void Table::number_repeated_names() {
  constexpr std::size_t kShown = 3;
  const std::vector<int> renamed = number_repeats(header.names);
  if (renamed.empty()) return;
  notes.push_back(fmt::format(
      "Column {} repeats an earlier name, so it is called {}{}", renamed.front() + 1,
      in_quotes(header.names[renamed.front()]),
      renamed.size() == 1
          ? ""
          : "; so are " + list_in_quotes(header.names_of({renamed.begin() + 1, renamed.end()}), kShown)));
}

bool Table::has_missing() const {
  if (on_gpu) return std::ranges::any_of(on_gpu->summaries, &FeatureSummary::missing);
  return std::ranges::any_of(floats, [](float value) { return std::isnan(value); });
}

std::vector<Index> Table::category_counts(int feature) const {
  std::vector<Index> counts(types[feature].categories.size());
  for (Index row = 0; row < rows; ++row) {
    if (const float code = value(row, feature); code >= 0) ++counts[static_cast<std::size_t>(code)];
  }
  return counts;
}

void Table::add_notes(std::string_view column, const std::vector<std::string>& remarks) {
  for (const std::string& remark : remarks) notes.push_back(fmt::format("In {}: {}", column, remark));
}

void Table::check() const {
  check_row_count(first_row > 0 ? 1 : rows, source);

  const auto not_finite = [](double value) { return !std::isfinite(static_cast<float>(value)); };
  // A table may have gaps, and a picture may not.
  const auto is_bad = [gaps = !header.image](float value) {
    return gaps ? std::isinf(value) : !std::isfinite(value);
  };
  constexpr const char* kRemedy = "is not a finite float32 number; fill it in, or remove the row";
  // Counting is vectorised, and finding is not.
  if (std::ranges::count_if(floats, is_bad) > 0) {
    const auto bad = std::ranges::find_if(floats, is_bad);
    const Index at = bad - floats.begin();
    fail<DataError>("{}, row {}, {}: {} {}", source, first_row + at / features() + 1,
                    header.describe(roles.features[at % features()]), *bad, kRemedy);
  }
  for (const TargetColumn& target : targets) {
    if (const auto bad = std::ranges::find_if(target.numbers, not_finite); bad != target.numbers.end()) {
      fail<DataError>("{}, row {}: the target {} {}", source, first_row + (bad - target.numbers.begin()) + 1,
                      *bad, kRemedy);
    }
  }
  if (const auto gap = std::ranges::find_if(split_keys, [](double key) { return !std::isfinite(key); });
      gap != split_keys.end()) {
    fail<DataError>("{}, row {}: the {} is missing or infinite; fill it in, or remove the row", source,
                    gap - split_keys.begin() + 1, roles.split_by == SplitBy::time ? "time" : "group");
  }
  const auto bad =
      std::ranges::find_if(weights, [&](float weight) { return not_finite(weight) || weight < 0; });
  if (bad != weights.end()) {
    fail<DataError>("{}, row {}: the weight is {}; weights must be 0 or more", source,
                    bad - weights.begin() + 1, *bad);
  }
}

}  // namespace sprintnn
