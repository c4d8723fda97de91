#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "core/samples.hpp"
#include "data/columns.hpp"

namespace sprintnn {

/// Row numbers are 32 bits wide on every device.
constexpr Index kMostRows = 0x7fffffff;

/// Throws `DataError` for none, or too many.
void check_row_count(Index rows, const std::string& source);

/// What the source says about a target, beyond its values.
enum class TargetKind { unknown, classes, numbers, integer_file };

struct TargetColumn {
  std::string name;
  /// The distinct values as they were spelt, and each row's; both empty if only numbers were kept.
  std::vector<std::string> spellings = {};
  std::vector<int> codes = {};
  std::vector<double> numbers = {};  ///< Empty unless every value is a number.
  TargetKind kind = TargetKind::unknown;

  /// Sorts and merges the spellings, and fills `numbers` if they all are numbers. Returns notes. With no
  /// rule, numbers are merged by their value, and words in any case.
  std::vector<std::string> settle(std::optional<Spelling> rule = {});

  [[nodiscard]] Index rows() const { return std::max(std::ssize(codes), std::ssize(numbers)); }
  [[nodiscard]] std::string spelling(Index row) const;
  /// Throws `DataError` for the first value that is no number.
  void require_numbers(std::string_view source) const;
};

/// Of a target by a feature, in their own units.
struct KnownDerivative {
  int target = 0;
  int feature = 0;
  std::vector<double> values = {};
};

struct LeftOutColumn {
  int column = 0;
  std::string_view reason;  ///< A literal, such as "an identifier".
};

struct GpuFeatures;

/// Data as it was read: nothing is scaled or expanded, and pixels stay bytes.
struct Table {
  std::string source;  ///< For messages.
  std::string format;
  Header header;
  ColumnRoles roles;
  std::vector<ColumnType> types;  ///< One for each feature.
  Reading reading;
  /// What was subtracted from each feature before it was rounded to float32; empty if that is 0 for all.
  std::vector<double> offsets;
  Index rows = 0;
  /// The rows of the source that came before, if this is a batch of them.
  Index first_row = 0;
  /// The features, row after row, in one of the two. A float is a number, a category's code, 0 or 1, or days
  /// since 1970; NaN if it is missing.
  std::span<const float> floats;
  std::vector<std::uint8_t> bytes;
  /// Keeps `floats` alive, unless they are borrowed.
  std::shared_ptr<const void> float_owner;
  /// If set, the features are there instead.
  std::shared_ptr<const GpuFeatures> on_gpu;
  std::vector<TargetColumn> targets;
  std::vector<KnownDerivative> derivatives;
  std::vector<float> weights;
  /// Each row's group or time, as `roles.split_by` says; empty if rows are held out by chance.
  std::vector<double> split_keys;
  /// The columns that would be features, had they anything to teach.
  std::vector<LeftOutColumn> left_out;
  std::vector<std::string> notes;
  /// For a folder of pictures, each row's file within it.
  std::vector<std::string> files;
  /// The columns that were asked for as text, and their cells, row after row.
  std::vector<std::string> kept_names;
  std::vector<std::string> kept;
  /// The rows of empty cells that were skipped above the first row and below the last.
  std::pair<Index, Index> empty_edges;

  [[nodiscard]] int features() const { return static_cast<int>(roles.features.size()); }
  [[nodiscard]] double feature_bytes() const {
    return static_cast<double>(floats.size_bytes() + bytes.size());
  }
  [[nodiscard]] double offset(int feature) const { return offsets.empty() ? 0 : offsets[feature]; }
  [[nodiscard]] float value(Index row, int feature) const {
    const Index at = row * features() + feature;
    return bytes.empty() ? floats[at] : static_cast<float>(bytes[at]);
  }

  /// Takes over the container that `values` lie in, whose memory a move leaves in place.
  template <class Container>
  void keep_floats(std::span<const float> values, Container container) {
    floats = values;
    float_owner = std::make_shared<const Container>(std::move(container));
  }

  /// The features, as an engine takes them, with these targets.
  [[nodiscard]] Samples samples(std::span<const int> classes = {}, std::span<const float> numbers = {},
                                std::span<const float> row_weights = {}) const;

  /// The features of those rows alone, on the host.
  [[nodiscard]] std::vector<float> copy_features(const RowOrder& order) const;
  [[nodiscard]] Table excerpt(const RowOrder& order) const;

  /// A copy on the host with those rows alone, in that order, and with the same codes.
  [[nodiscard]] Table with_rows(std::span<const Index> chosen) const;
  /// As `with_rows`, but categories and classes that no such row has are dropped, unless the codes are a
  /// model's.
  [[nodiscard]] Table subset(std::span<const Index> chosen) const;

  /// Nothing unless some of the rows have weight 0, and others do not.
  [[nodiscard]] std::optional<Table> without_weightless_rows() const;

  [[nodiscard]] bool has_missing() const;
  /// The rows of each of a feature's categories.
  [[nodiscard]] std::vector<Index> category_counts(int feature) const;

  /// Makes the header's names distinct, with a note.
  void number_repeated_names();

  void add_notes(std::string_view column, const std::vector<std::string>& remarks);

  /// Throws `DataError` for no rows, too many, or a value that is infinite.
  void check() const;
};

}  // namespace sprintnn
