#include "data/categories.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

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

std::string category_key(std::string_view spelling) {
  if (const std::optional<double> number = exact_number(spelling)) return fmt::format("{}", *number + 0.0);
  std::string key = folded(spelling);
  if (key.size() > 1 && key.ends_with('.')) key.pop_back();
  return key;
}

/// Gathers the spellings that were taken for another, of which equal numbers need no mention.
class Respellings {
 public:
  void add(const std::string& from, const std::string& to) {
    if (from != to && !parse_number(from))
      pairs_.push_back(fmt::format("{} as {}", in_quotes(from), in_quotes(to)));
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    constexpr std::size_t kShown = 3;
    if (pairs_.empty()) return {};
    return {fmt::format("read {}{}",
                        fmt::join(std::span(pairs_).first(std::min(kShown, pairs_.size())), ", "),
                        pairs_.size() > kShown ? fmt::format(", and {} more", pairs_.size() - kShown) : "")};
  }

 private:
  std::vector<std::string> pairs_;
};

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

Recoding sort_categories(std::span<const std::string> spellings, std::span<const Index> counts) {
  constexpr Index kRareSpelling = 10;
  // Numbers first, and each key's commonest spelling before its others.
  std::vector<std::tuple<double, std::string, Index, std::string_view, std::size_t>> order;
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    if (counts[i] == 0) continue;
    order.emplace_back(exact_number(spellings[i]).value_or(HUGE_VAL), category_key(spellings[i]), -counts[i],
                       spellings[i], i);
  }
  std::sort(order.begin(), order.end());

  Recoding recoding{.categories = {}, .codes = std::vector<int>(spellings.size(), kUnknownCategory)};
  Respellings respellings;
  std::string_view last_key;
  std::size_t commonest = 0;
  for (const auto& [number, key, rank, spelling, i] : order) {
    if (recoding.categories.empty() || key != last_key) commonest = i;
    last_key = key;
    const bool distinct = key.size() <= 2 && spelling.size() <= 2 && std::isinf(number) &&
                          !parse_boolean(key) && kRareSpelling * counts[i] > counts[commonest];
    if (i == commonest || distinct) {
      recoding.codes[i] = static_cast<int>(recoding.categories.size());
      recoding.categories.emplace_back(spelling);
    } else {
      recoding.codes[i] = recoding.codes[commonest];
      respellings.add(spellings[i], spellings[commonest]);
    }
  }
  recoding.notes = respellings.notes();
  return recoding;
}

Recoding match_categories(std::span<const std::string> spellings, std::span<const std::string> known) {
  std::unordered_map<std::string_view, int> by_spelling;
  for (int code = 0; code < std::ssize(known); ++code) by_spelling.emplace(known[code], code);
  std::unordered_map<std::string, int> by_key;
  Recoding recoding{.categories = {known.begin(), known.end()}, .codes = {}};
  Respellings respellings;
  for (const std::string& spelling : spellings) {
    if (const auto same = by_spelling.find(spelling); same != by_spelling.end()) {
      recoding.codes.push_back(same->second);
      continue;
    }
    if (by_key.empty()) {
      for (int code = 0; code < std::ssize(known); ++code) by_key.emplace(category_key(known[code]), code);
    }
    const auto alike = by_key.find(category_key(spelling));
    recoding.codes.push_back(alike == by_key.end() ? kUnknownCategory : alike->second);
    if (alike != by_key.end()) respellings.add(spelling, known[alike->second]);
  }
  recoding.notes = respellings.notes();
  return recoding;
}

}  // namespace sprintnn
