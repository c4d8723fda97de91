// The words of a column, and the codes that stand for them.
#pragma once

#include <span>
#include <string>
#include <string_view>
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

/// Puts the spellings that occur in order, numbers by their value. Those that differ only in case, accents'
/// form, a last full stop or the way of writing a number become one, under the commonest spelling. Common
/// spellings of one or two letters stay apart, since "a" and "A" may well be two classes.
Recoding sort_categories(std::span<const std::string> spellings, std::span<const Index> counts);

/// Finds each spelling among `known`, exactly if it can and otherwise as `sort_categories` would.
Recoding match_categories(std::span<const std::string> spellings, std::span<const std::string> known);

}  // namespace sprintnn
