#include "data/multilabel.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/categories.hpp"
#include "data/cells.hpp"
#include "data/targets.hpp"

namespace sprintnn {
namespace {

std::optional<bool> truth_of_label(const std::string& spelling) {
  const std::optional<double> number = parse_number(spelling);
  return number == 0 || number == 1 ? std::optional(number == 1) : parse_boolean(spelling);
}

bool are_truths(const std::vector<std::string>& spellings) {
  return std::ranges::all_of(spellings,
                             [](const std::string& text) { return truth_of_label(text).has_value(); });
}

}  // namespace

bool has_worded_labels(const Table& table) {
  const auto is_worded = [](const TargetColumn& target) { return target.numbers.empty(); };
  return table.targets.size() > 1 && std::ranges::any_of(table.targets, is_worded) &&
         std::ranges::all_of(table.targets,
                             [](const TargetColumn& target) { return are_truths(classes_of(target)); });
}

std::array<std::string, 2> answers_of(const Table& table, const TargetColumn& target) {
  const std::vector<std::string> spellings = classes_of(target);
  if (are_truths(spellings)) {
    // A rare label may never be true in these rows.
    using Answers = std::array<std::string, 2>;
    Answers answers = parse_number(spellings.front())               ? Answers{"0", "1"}
                      : is_one_of(spellings.front(), {"no", "yes"}) ? Answers{"no", "yes"}
                                                                    : Answers{"false", "true"};
    for (const std::string& spelling : spellings)
      answers.at(truth_of_label(spelling) == true ? 1 : 0) = spelling;
    return answers;
  }
  if (spellings.size() == 2) return {spellings[0], spellings[1]};
  fail<DataError>(
      "{}: the target {} holds {}, but each of several labels must be yes or no, or have two values. Train a "
      "model for each target, or use --task regress",
      table.source, in_quotes(target.name), list_in_quotes(spellings));
}

std::vector<float> encode_labels(const Table& table, std::span<const std::string> answers) {
  const std::size_t width = table.targets.size();
  std::vector<float> numbers(table.rows * width);
  for (std::size_t i = 0; i < width; ++i) {
    const TargetColumn target = with_spellings(table.targets[i]);
    const std::span<const std::string> own = answers.subspan(2 * i, 2);
    std::vector<int> codes = match_categories(target.spellings, own).codes;
    for (std::size_t code = 0; code < codes.size(); ++code) {
      const std::optional<bool> truth = truth_of_label(target.spellings[code]);
      if (codes[code] == kUnknownCategory && truth && truth_of_label(own[0]) == false &&
          truth_of_label(own[1]) == true)
        codes[code] = *truth ? 1 : 0;
    }
    for (Index row = 0; row < table.rows; ++row) {
      const int code = codes[target.codes[row]];
      if (code == kUnknownCategory) {
        fail<DataError>("{}, row {}: the label {} is {}, but the model knows {}; correct it", table.source,
                        table.first_row + row + 1, in_quotes(target.name), in_quotes(target.spelling(row)),
                        list_in_quotes(own));
      }
      numbers[row * width + i] = static_cast<float>(code);
    }
  }
  return numbers;
}

}  // namespace sprintnn
