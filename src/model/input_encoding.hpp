// Fits the way in which a table's features become a network's inputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/input_map.hpp"
#include "data/table.hpp"
#include "net/network.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

/// A column with more categories than this gets an embedding.
constexpr int kMostOneHot = 64;

/// In training, a table of statistics has so many rows for each category; see train/category_statistics.hpp.
constexpr int kCodesForStatistics = 11;

struct InputEncoding {
  InputMap map;
  std::vector<Embedding> embeddings = {};
  /// Those of the embeddings that hold statistics, and are not learned.
  std::vector<int> summarised = {};
  /// The last inputs are so many bins, and then so many numbers under each of the scalings. Others may come
  /// before them.
  int bins = 0;
  int numbers = 0;
  std::vector<Scaling> scalings = {Scaling::standard};

  /// No layers yet.
  [[nodiscard]] Network empty_network() const;
  /// For a periodic layer that takes the numbers under one of the scalings.
  [[nodiscard]] PeriodicColumns periodic_columns(Scaling scaling, bool with_bins, int waves) const;
};

/// As many as the rows can support and the first layer can afford.
int usual_bins(const Table& table);

struct EncodingOptions {
  /// None is `automatic`. A number gets an input for each if it comes last, and otherwise for the first.
  std::vector<Scaling> scalings = {Scaling::standard};
  /// A number is also cut into up to this many piecewise-linear bins.
  int bins = 0;
  /// Puts the numbers after all other inputs, where a periodic layer looks for them.
  bool numbers_last = false;
  /// The features whose categories get an input only if they have `common_rows` rows.
  std::vector<int> noise = {};
  Index common_rows = 0;
  /// If not 0, a column of many rare categories gets a table of statistics this wide.
  int statistics = 0;
  /// Gives a constant number an input of scale 0, which later rows may set.
  bool keep_constants = false;
};

/// Categories become one-hot inputs or embeddings, dates add their cycles,
/// and a column with missing values gets an input that marks them. A constant column moves no prediction.
InputEncoding fit_input_encoding(const Table& table, const EncodingOptions& options);

/// The name of the column that an embedding looks up, in quotes.
std::string embedded_column(const Header& header, const ColumnRoles& roles, const Embedding& embedding);

/// The same inputs, and 0 for a missing value, which a plain map does not allow for.
InputMap allowing_missing(InputMap map);

}  // namespace sprintnn
