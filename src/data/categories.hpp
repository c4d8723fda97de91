// The words of a column, and the codes that stand for them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/arithmetic.hpp"

namespace sprintnn {

/// The code of a category that a model has never seen.
constexpr int kUnknownCategory = -1;
/// Codes are stored as float32.
constexpr int kMostCategories = 1 << 24;

/// Gives each spelling a code, in the order of their first use.
class Dictionary {
 public:
  int add(std::string_view spelling);
  [[nodiscard]] int find(std::string_view spelling) const { return slots_[slot_of(spelling)]; }
  [[nodiscard]] int size() const { return static_cast<int>(spellings_.size()); }
  [[nodiscard]] const std::vector<std::string>& spellings() const { return spellings_; }

 private:
  /// Where the spelling's code is, or would go.
  [[nodiscard]] std::size_t slot_of(std::string_view spelling) const;

  std::vector<std::string> spellings_;
  /// Open addressing, at most a quarter full: a reader looks up nearly every cell here.
  std::vector<int> slots_ = std::vector<int>(64, kUnknownCategory);
};

/// Categories, and the one that each of some spellings means.
struct Recoding {
  std::vector<std::string> categories;
  std::vector<int> codes;
  /// What a user should know of it, without the column's name.
  std::vector<std::string> notes = {};
};

/// Which spellings are one category, from the strictest rule to the loosest.
enum class Spelling {
  exact,
  any_case,   ///< Also those that differ in case, in the form of their accents, or by a last full stop.
  any_number  ///< Also those that are equal as numbers.
};

/// Puts the spellings that occur in order, numbers by their value. Those that `rule` takes for one category
/// are merged under the commonest. Common spellings of one or two letters stay apart under any rule, since
/// "a" and "A" may well be two classes.
Recoding sort_categories(std::span<const std::string> spellings, std::span<const Index> counts,
                         Spelling rule);

/// Finds spellings among a model's categories: exactly if it can, and otherwise by `rule`.
class CategoryMatcher {
 public:
  /// `known` must outlive the matcher.
  CategoryMatcher(std::span<const std::string> known, Spelling rule);

  /// Returns `kUnknownCategory` if it is none of them.
  int find(std::string_view spelling);

  /// Of the spellings that were taken for others, without the column's name.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  std::span<const std::string> known_;
  Spelling rule_;
  std::unordered_map<std::string_view, int> by_spelling_;
  std::unordered_multimap<std::string, int> by_key_;
  bool has_fractions_ = false;
  std::vector<std::string> respelt_;
  std::string doubt_;
};

/// Matches labels to classes, in any case, and by value if the classes are numbers.
Recoding match_categories(std::span<const std::string> spellings, std::span<const std::string> known);

}  // namespace sprintnn
