// Fits the way in which a table's features become a network's inputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/input_map.hpp"
#include "data/table.hpp"
#include "net/network.hpp"

namespace sprintnn {

/// A column with more categories than this gets an embedding.
constexpr int kMostOneHot = 64;

struct InputEncoding {
  InputMap map;
  std::vector<Embedding> embeddings = {};

  /// No layers yet.
  [[nodiscard]] Network empty_network() const;
};

/// As many as the rows can support and the first layer can afford.
int usual_bins(const Table& table);

struct EncodingOptions {
  /// With these, a number is scaled robustly, softly clipped, and cut into up to that many piecewise-linear
  /// bins. Without, it is standardised.
  std::optional<int> bins = {};
  /// The features whose categories get an input only if they have `common_rows` rows.
  std::vector<int> noise = {};
  Index common_rows = 0;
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
