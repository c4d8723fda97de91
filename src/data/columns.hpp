// Which of a file's columns are features, targets and weights.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/map_shape.hpp"
#include "data/reading.hpp"
#include "sprintnn/dataset.hpp"

namespace sprintnn {

/// A feature that a sparse file never mentions, and so has only zeros of.
constexpr int kAbsentColumn = -1;

constexpr std::array<std::string_view, 5> kColumnKindNames{"number", "category", "boolean", "date", "text"};
inline std::string_view name_of(ColumnKind kind) {
  return kColumnKindNames.at(static_cast<std::size_t>(kind));
}

/// What "bill_length" and "Bill Length" share.
std::string name_key(std::string_view name);

struct ColumnType {
  ColumnKind kind = ColumnKind::number;
  /// What each code stands for.
  std::vector<std::string> categories = {};

  bool operator==(const ColumnType&) const = default;
};

struct Header {
  int columns = 0;
  std::vector<std::string> names = {};  ///< Empty if the file has none.
  /// A row is a picture or another array, whose values share one scale and include no target.
  bool image = false;
  /// If it is a picture; its values then lie channel after channel.
  MapShape picture = {};
  /// The shape of a row in the source, if that is an array.
  std::vector<Index> axes = {};
  /// Whether the last of those axes was taken for the channels, and has been moved to the front.
  bool channels_last = false;

  /// Zeros are not written, so a column may be absent.
  bool sparse = false;

  /// The column's name, or "column N" if it has none.
  [[nodiscard]] std::string name(int column) const;
  /// Empty if the columns have no names.
  [[nodiscard]] std::vector<std::string> names_of(const std::vector<int>& chosen) const;
  /// For messages: "column 3 ('age')".
  [[nodiscard]] std::string describe(int column) const;
};

/// Renames the second "a" as "a.1", as pandas does. Returns the columns that it renamed.
std::vector<int> number_repeats(std::vector<std::string>& names);

/// `wanted` is a name, a number from 1, "first" or "last". Throws `DataError` if there is no such column.
int find_column(const Header& header, const std::string& source, const std::string& wanted);

/// What decides which rows are held out.
enum class SplitBy { chance, group, time };

/// Columns are counted from 0.
struct ColumnRoles {
  std::vector<int> features;
  std::vector<int> targets = {};
  std::optional<int> weight = {};
  /// Columns that hold categories, whatever they look like.
  std::vector<int> categorical = {};
  /// Whether they are a model's, and the features have its kinds and codes.
  bool for_model = false;
  SplitBy split_by = SplitBy::chance;
  /// The column of each row's group or time, unless those came apart from the columns.
  std::optional<int> split_key = {};

  [[nodiscard]] bool is_categorical(int column) const {
    return std::find(categorical.begin(), categorical.end(), column) != categorical.end();
  }
};

/// Called by a reader once it has the header. `source` names the file in messages.
using RoleChooser = std::function<ColumnRoles(const Header& header, const std::string& source)>;

ColumnRoles roles_for_training(const Header& header, const std::string& source, const LoadOptions& options);

/// The layout of the data that a model was trained on.
struct Schema {
  Header header;
  ColumnRoles roles;
  std::vector<ColumnType> types;  ///< One for each feature.
  /// As `Table::offsets`.
  std::vector<double> offsets = {};
  /// Unknown for an imported model, and for one of format 1.
  std::optional<Reading> reading = {};

  /// Finds the model's features in another file, and its targets too if `with_targets`.
  [[nodiscard]] ColumnRoles match(const Header& other, const std::string& source, bool with_targets) const;
};

}  // namespace sprintnn
