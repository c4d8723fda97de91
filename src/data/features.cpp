#include "data/features.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/categories.hpp"

namespace sprintnn {
namespace {

/// Below this, values that never repeat may be chance.
constexpr Index kFewestToJudge = 20;

class FeatureSettler {
 public:
  FeatureSettler(Table& table, std::span<float> values, bool judge)
      : table_(table), values_(values), judge_(judge), width_(table.features()), reasons_(width_) {}

  std::span<float> settle() {
    recode_categories();
    if (!judge_) return values_;
    for (int feature = 0; feature < width_; ++feature) judge_numbers(feature);
    return remove_left_out();
  }

 private:
  [[nodiscard]] auto column(int feature) const {
    return std::views::iota(Index{0}, table_.rows) |
           std::views::transform([=, this](Index row) -> float& { return values_[row * width_ + feature]; });
  }

  [[nodiscard]] bool is_forced(int feature) const {
    return table_.roles.is_categorical(table_.roles.features[feature]);
  }

  [[nodiscard]] std::string name(int feature) const {
    return table_.header.describe(table_.roles.features[feature]);
  }

  /// Calls `visit(i, code)` for each present value of the `i`th of `features`, in one pass over the rows.
  template <class Visit>
  void for_each_code(const std::vector<int>& features, Visit visit) {
    for (Index row = 0; row < (features.empty() ? 0 : table_.rows); ++row) {
      for (std::size_t i = 0; i < features.size(); ++i) {
        if (float& value = values_[row * width_ + features[i]]; !std::isnan(value)) visit(i, value);
      }
    }
  }

  void recode_categories() {
    std::vector<int> features;
    std::vector<std::vector<Index>> counts;
    for (int feature = 0; feature < width_; ++feature) {
      if (table_.types[feature].kind != ColumnKind::category) continue;
      features.push_back(feature);
      counts.emplace_back(table_.types[feature].categories.size());
    }
    for_each_code(features, [&](std::size_t i, float code) { ++counts[i][static_cast<std::size_t>(code)]; });
    std::vector<std::vector<int>> codes;
    for (std::size_t i = 0; i < features.size(); ++i) {
      std::vector<std::string>& spellings = table_.types[features[i]].categories;
      Recoding recoding = sort(features[i], counts[i]);
      if (reasons_[features[i]].empty()) table_.add_notes(name(features[i]), recoding.notes);
      spellings = std::move(recoding.categories);
      codes.push_back(std::move(recoding.codes));
    }
    for_each_code(features, [&](std::size_t i, float& code) {
      code = static_cast<float>(codes[i][static_cast<std::size_t>(code)]);
    });
  }

  Recoding sort(int feature, const std::vector<Index>& counts) {
    const std::vector<std::string>& spellings = table_.types[feature].categories;
    Recoding recoding = sort_categories(spellings, counts, table_.reading.features[feature].spelling);
    Index cells = 0;
    Index characters = 0;
    for (std::size_t i = 0; i < spellings.size(); ++i) {
      cells += counts[i];
      characters += counts[i] * std::ssize(spellings[i]);
    }
    if (judge_ && !is_forced(feature))
      reasons_[feature] = reason_to_leave_out(cells, std::ssize(recoding.categories), characters);
    return recoding;
  }

  void judge_numbers(int feature) {
    const auto values = column(feature);
    if (std::ranges::all_of(values, [](float value) { return std::isnan(value); })) {
      reasons_[feature] = "empty";
    } else if (table_.types[feature].kind == ColumnKind::number &&
               names_identifier(table_.header.name(table_.roles.features[feature]))) {
      // Float32 cannot tell long identifiers apart, so those pass without proof.
      std::vector<float> sorted;
      std::ranges::copy_if(values, std::back_inserter(sorted),
                           [&](float value) { return std::abs(value + table_.offset(feature)) < 0x1p24; });
      std::ranges::sort(sorted);
      const bool whole = std::ranges::all_of(sorted, [](float value) { return value == std::floor(value); });
      if (whole && std::ranges::adjacent_find(sorted) == sorted.end()) reasons_[feature] = "an identifier";
    }
  }

  std::span<float> remove_left_out() {
    std::vector<int> kept;
    for (int feature = 0; feature < width_; ++feature) {
      if (reasons_[feature].empty()) {
        kept.push_back(feature);
      } else {
        table_.left_out.push_back({table_.roles.features[feature], reasons_[feature]});
      }
    }
    const auto keep = [&]<class Item>(std::vector<Item>& items) {
      std::vector<Item> remaining;
      remaining.reserve(kept.size());
      for (const int feature : kept) remaining.push_back(std::move(items[feature]));
      items = std::move(remaining);
    };
    keep(table_.roles.features);
    keep(table_.types);
    keep(table_.offsets);
    keep(table_.reading.features);
    std::ranges::sort(table_.left_out, {}, &LeftOutColumn::column);
    for (const auto& [column, reason] : table_.left_out) {
      table_.notes.push_back(fmt::format("Left out {}, which is {}{}", table_.header.describe(column), reason,
                                         reason == "empty" ? "" : "; --categorical would keep it"));
    }
    if (kept.empty() && !table_.left_out.empty())
      fail<DataError>("{}: no column is left for features. {}", table_.source, table_.notes.back());
    if (std::ssize(kept) == width_) return values_;
    std::size_t size = 0;
    for (Index row = 0; row < table_.rows; ++row) {
      for (const int feature : kept) values_[size++] = values_[row * width_ + feature];
    }
    return values_.first(size);
  }

  Table& table_;
  std::span<float> values_;
  bool judge_;
  int width_;
  std::vector<std::string_view> reasons_;
};

}  // namespace

bool names_identifier(std::string_view name) {
  const std::string key = folded(name);
  const bool camel_case = (name.ends_with("Id") || name.ends_with("ID")) && name.size() > 2 &&
                          to_lower(name[name.size() - 3]) == name[name.size() - 3];
  return camel_case || key.ends_with("_id") || key.ends_with(" id") || key.starts_with("id_") ||
         is_one_of(key, {"id", "#", "index", "row", "rowid", "rownames", "rownumber", "no", "unnamed: 0",
                         "passengerid", "customerid", "userid"});
}

std::string_view reason_to_leave_out(Index cells, Index distinct, Index characters) {
  constexpr Index kLongestCategory = 36;  // A UUID's length.
  if (cells < kFewestToJudge) return {};
  if (characters > kLongestCategory * cells && 2 * distinct > cells) return "free text";
  return 10 * distinct > 9 * cells ? "an identifier or free text" : "";
}

std::span<float> settle_features(Table& table, std::span<float> values, bool judge) {
  return FeatureSettler(table, values, judge).settle();
}

}  // namespace sprintnn
