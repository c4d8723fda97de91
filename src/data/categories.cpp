#include "data/categories.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/text.hpp"
#include "data/cells.hpp"

namespace sprintnn {
namespace {

/// Above this, different whole numbers can be one double.
constexpr double kLargestExactNumber = 0x1p53;

std::optional<double> exact_number(std::string_view spelling) {
  const std::optional<double> number = parse_number(spelling);
  return number && std::abs(*number) < kLargestExactNumber ? number : std::nullopt;
}

std::string category_key(std::string_view spelling, Spelling rule) {
  if (rule == Spelling::exact) return std::string(spelling);
  if (const auto number = rule == Spelling::any_number ? exact_number(spelling) : std::nullopt)
    return fmt::format("{}", *number + 0.0);
  std::string key = folded(spelling);
  if (key.size() > 1 && key.ends_with('.')) key.pop_back();
  return key;
}

std::string respelling(std::string_view from, std::string_view to) {
  return fmt::format("{} as {}", in_quotes(from), in_quotes(to));
}

constexpr std::size_t kRespellingsShown = 3;

std::string list_respellings(std::span<const std::string> pairs) {
  return fmt::format("read {}{}", fmt::join(pairs.first(std::min(kRespellingsShown, pairs.size())), ", "),
                     pairs.size() > kRespellingsShown ? ", and more" : "");
}

}  // namespace

std::size_t Dictionary::slot_of(std::string_view spelling) const {
  for (std::size_t hash = std::hash<std::string_view>()(spelling);; ++hash) {
    const std::size_t slot = hash & (slots_.size() - 1);
    if (slots_[slot] == kUnknownCategory || spellings_[slots_[slot]] == spelling) return slot;
  }
}

int Dictionary::add(std::string_view spelling) {
  const std::size_t slot = slot_of(spelling);
  if (slots_[slot] != kUnknownCategory) return slots_[slot];
  slots_[slot] = size();
  spellings_.emplace_back(spelling);
  if (4 * spellings_.size() > slots_.size()) {
    slots_.assign(2 * slots_.size(), kUnknownCategory);
    for (int code = 0; code < size(); ++code) slots_[slot_of(spellings_[code])] = code;
  }
  return size() - 1;
}

Recoding sort_categories(std::span<const std::string> spellings, std::span<const Index> counts,
                         Spelling rule) {
  constexpr Index kRareSpelling = 10;
  // Numbers come first. The order is that of the loose keys, so declaring a column changes no other codes.
  const Spelling order_rule = std::max(rule, Spelling::any_case);
  std::vector<std::tuple<double, std::string, Index, std::string_view, std::size_t>> order;
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    if (counts[i] == 0) continue;
    order.emplace_back(exact_number(spellings[i]).value_or(HUGE_VAL), category_key(spellings[i], order_rule),
                       -counts[i], spellings[i], i);
  }
  std::sort(order.begin(), order.end());

  Recoding recoding{.categories = {}, .codes = std::vector<int>(spellings.size(), kUnknownCategory)};
  std::vector<std::string> respelt;
  std::string_view last_key;
  std::size_t commonest = 0;
  for (const auto& [number, key, rank, spelling, i] : order) {
    if (recoding.categories.empty() || key != last_key) commonest = i;
    last_key = key;
    const bool short_word = key.size() <= 2 && spelling.size() <= 2 && std::isinf(number) &&
                            kRareSpelling * counts[i] > counts[commonest] && !parse_boolean(key);
    if (i == commonest || (spelling != spellings[commonest] && (rule == Spelling::exact || short_word))) {
      recoding.codes[i] = static_cast<int>(recoding.categories.size());
      recoding.categories.emplace_back(spelling);
    } else {
      recoding.codes[i] = recoding.codes[commonest];
      if (spelling != spellings[commonest]) respelt.push_back(respelling(spelling, spellings[commonest]));
    }
  }
  if (!respelt.empty())
    recoding.notes = {list_respellings(respelt) + "; --categorical would keep them apart"};
  return recoding;
}

CategoryMatcher::CategoryMatcher(std::span<const std::string> known, Spelling rule)
    : known_(known), rule_(rule) {
  for (int code = 0; code < std::ssize(known); ++code) {
    by_spelling_.emplace(known[code], code);
    if (rule != Spelling::exact) by_key_.emplace(category_key(known[code], rule), code);
    has_fractions_ = has_fractions_ || known[code].find('.') != std::string::npos;
  }
}

int CategoryMatcher::find(std::string_view spelling) {
  const auto exactly = [&](std::string_view word) {
    const auto same = by_spelling_.find(word);
    return same == by_spelling_.end() ? kUnknownCategory : same->second;
  };
  const bool by_value = rule_ == Spelling::any_number && exact_number(spelling);
  int code = exactly(spelling);
  if (code != kUnknownCategory && !by_value) return code;
  const auto [first, end] = by_key_.equal_range(category_key(spelling, rule_));
  if (code == kUnknownCategory && first != end)
    code = std::min_element(first, end, [](const auto& a, const auto& b) {
             return a.second < b.second;
           })->second;
  // A data frame writes whole codes as 20.0 once their column has a gap.
  if (code == kUnknownCategory && !has_fractions_ && spelling.ends_with(".0"))
    code = exactly(spelling.substr(0, spelling.size() - 2));
  if (code == kUnknownCategory) return code;

  if (by_value && std::distance(first, end) > 1) {
    doubt_ =
        fmt::format("several categories equal the number {}, and it is taken for {}; give the column as text",
                    printable(spelling), in_quotes(known_[code]));
  } else if (!by_value && respelt_.size() <= kRespellingsShown) {
    std::string pair = respelling(spelling, known_[code]);
    if (std::ranges::find(respelt_, pair) == respelt_.end()) respelt_.push_back(std::move(pair));
  }
  return code;
}

std::vector<std::string> CategoryMatcher::notes() const {
  std::vector<std::string> notes;
  if (!respelt_.empty()) notes.push_back(list_respellings(respelt_));
  if (!doubt_.empty()) notes.push_back(doubt_);
  return notes;
}

Recoding match_categories(std::span<const std::string> spellings, std::span<const std::string> known) {
  // Among words, digits are codes: 0117 is not 117.
  const bool numbers =
      std::ranges::all_of(known, [](const std::string& word) { return parse_number(word).has_value(); });
  CategoryMatcher matcher(known, numbers ? Spelling::any_number : Spelling::any_case);
  Recoding recoding{.categories = {known.begin(), known.end()}, .codes = {}};
  for (const std::string& spelling : spellings) recoding.codes.push_back(matcher.find(spelling));
  recoding.notes = matcher.notes();
  return recoding;
}

}  // namespace sprintnn
