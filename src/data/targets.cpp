#include "data/targets.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kMostGuessedClasses = 20;
constexpr std::size_t kMostClasses = 65536;

const std::vector<double>& numbers_of(const Table& table, const TargetColumn& target) {
  if (!target.numbers.empty()) return target.numbers;
  const auto text =
      std::ranges::find_if(target.cells, [](const std::string& cell) { return !parse_number(cell); });
  fail<DataError>(
      "{}, row {}: the target {} is {}, but regression needs a number; correct it, or use --task classify",
      table.source, text - target.cells.begin() + 1, in_quotes(target.name), in_quotes(*text));
}

std::vector<int> encode_classes(const Table& table, const std::vector<std::string>& classes) {
  std::unordered_map<std::string_view, int> by_spelling;
  std::map<double, int> by_value;
  for (int index = 0; index < std::ssize(classes); ++index) {
    by_spelling.emplace(classes[index], index);
    if (const auto value = parse_number(classes[index])) by_value.emplace(*value, index);
  }
  const TargetColumn& target = table.targets.front();
  const auto find = [&](Index row) {
    if (const auto same = target.cells.empty() ? by_spelling.end() : by_spelling.find(target.cells[row]);
        same != by_spelling.end()) {
      return same->second;
    }
    const auto value = target.numbers.empty() ? parse_number(target.cells[row]) : target.numbers[row];
    if (const auto equal = value ? by_value.find(*value) : by_value.end(); equal != by_value.end())
      return equal->second;
    fail<DataError>(
        "{}, row {}: the model has never seen the label {}; its {} classes start with {}. Correct the label, "
        "or remove the row",
        table.source, row + 1, in_quotes(target.spelling(row)), classes.size(), in_quotes(classes.front()));
  };
  std::vector<int> codes(table.rows);
  for (Index row = 0; row < table.rows; ++row) codes[row] = find(row);
  return codes;
}

void require_probabilities(const Table& table, const TargetColumn& target) {
  const auto outside =
      std::ranges::find_if(numbers_of(table, target), [](double value) { return value < 0 || value > 1; });
  if (outside == target.numbers.end()) return;
  fail<DataError>(
      "{}, row {}: the target {} is {}, but binary cross-entropy needs 0 to 1; choose another --loss",
      table.source, outside - target.numbers.begin() + 1, in_quotes(target.name), *outside);
}

double sigmoid(double z) { return 1 / (1 + std::exp(-z)); }

}  // namespace

std::vector<std::string> classes_of(const TargetColumn& target) {
  if (target.numbers.empty()) {
    const std::set<std::string> distinct(target.cells.begin(), target.cells.end());
    return {distinct.begin(), distinct.end()};
  }
  std::map<double, Index> first_rows;
  for (Index row = 0; row < target.rows(); ++row) first_rows.try_emplace(target.numbers[row], row);
  std::vector<std::string> classes;
  classes.reserve(first_rows.size());
  for (const auto& [value, row] : first_rows) classes.push_back(target.spelling(row));
  return classes;
}

Task guess_task(const Table& table) {
  if (table.targets.size() != 1) return Task::regress;
  const TargetColumn& target = table.targets.front();
  if (target.kind == TargetKind::classes) return Task::classify;
  if (target.kind == TargetKind::numbers) return Task::regress;
  if (target.numbers.empty()) {
    // A stray word among many different numbers is a mistake to report, not a class.
    std::set<double> numbers;
    for (std::size_t row = 0; row < target.cells.size() && numbers.size() <= kMostGuessedClasses; ++row) {
      if (const auto number = parse_number(target.cells[row])) numbers.insert(*number);
    }
    return numbers.size() > kMostGuessedClasses ? Task::regress : Task::classify;
  }
  const std::size_t rows = target.numbers.size();
  const std::size_t most =
      target.kind == TargetKind::integer_file ? std::max(kMostGuessedClasses, rows / 2) : kMostGuessedClasses;
  std::set<double> distinct;
  for (const double value : target.numbers) {
    distinct.insert(value);
    if (value != std::floor(value) || distinct.size() > most) return Task::regress;
  }
  return distinct.size() < rows || rows == 2 ? Task::classify : Task::regress;
}

TargetEncoding TargetEncoding::fit(const Table& table, Task task, Loss loss) {
  TargetEncoding encoding;
  for (const TargetColumn& target : table.targets) encoding.names.push_back(target.name);
  if (loss == Loss::cross_entropy) encoding.link = Link::softmax;
  if (loss == Loss::binary_cross_entropy) encoding.link = Link::sigmoid;

  if (task == Task::regress) {
    for (const TargetColumn& target : table.targets) {
      if (encoding.link == Link::sigmoid) require_probabilities(table, target);
      encoding.spreads.push_back(encoding.link == Link::sigmoid ? Spread{0, 1}
                                                                : spread_of(numbers_of(table, target)));
    }
    return encoding;
  }
  if (table.targets.size() != 1) {
    fail<DataError>(
        "{}: classification takes one target, not {}; for several yes-or-no targets use --loss "
        "binary-cross-entropy alone",
        table.source, table.targets.size());
  }
  encoding.classes = classes_of(table.targets.front());
  if (encoding.classes.size() < 2 || encoding.classes.size() > kMostClasses) {
    fail<DataError>(
        "{}: the target {} has {} distinct value(s), and classification needs from 2 to {}; check --target, "
        "or use --task regress",
        table.source, in_quotes(encoding.names.front()), encoding.classes.size(), kMostClasses);
  }
  return encoding;
}

int TargetEncoding::outputs() const {
  return classes.size() == 2 && link == Link::sigmoid ? 1 : static_cast<int>(columns().size());
}

EncodedTargets TargetEncoding::encode(const Table& table) const {
  if (table.targets.size() != names.size()) {
    fail<DataError>(
        "{}: it has {} target column(s), but the model predicts {}; give the same targets as in training",
        table.source, table.targets.size(), names.size());
  }
  if (task() == Task::classify) return {encode_classes(table, classes), {}};
  std::vector<float> numbers(table.rows * names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::vector<double>& values = numbers_of(table, table.targets[i]);
    const auto [mean, deviation] = spreads[i];
    for (std::size_t row = 0; row < values.size(); ++row) {
      numbers[row * names.size() + i] =
          deviation > 0 ? static_cast<float>((values[row] - mean) / deviation) : 0;
    }
  }
  return {{}, std::move(numbers)};
}

void TargetEncoding::decode(std::span<const float> outputs, std::span<float> values) const {
  if (task() == Task::regress) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double value = link == Link::sigmoid ? sigmoid(outputs[i]) : outputs[i];
      values[i] = static_cast<float>(spreads[i].mean + spreads[i].deviation * value);
    }
    return;
  }
  if (outputs.size() == 1) {
    values[0] = static_cast<float>(sigmoid(-outputs[0]));
    values[1] = static_cast<float>(sigmoid(outputs[0]));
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

}  // namespace sprintnn
