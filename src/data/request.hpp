#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/table.hpp"

namespace sprintnn {

/// What a caller asks of a reader, whatever the source.
struct TableRequest {
  RoleChooser choose_roles;
  TextOptions text = {};
  /// If the rows are for a model: what it knows of its data, and its classes.
  const Schema* schema = nullptr;
  std::span<const std::string> classes = {};
  /// Every cell must be a finite float64 number, as in a matrix.
  bool numbers_only = false;
  /// Columns whose cells are wanted as text.
  std::span<const std::string> keep = {};
  /// If these are set, the reader hands over its rows whenever they make a batch, and returns only the last.
  /// A batch's features are valid during the call alone.
  std::function<bool(const Table&)> is_batch = {};
  std::function<void(Table)> on_batch = {};
  /// If set, called now and then on the reader's own thread. It may throw.
  std::function<void()> poll = {};
};

}  // namespace sprintnn
