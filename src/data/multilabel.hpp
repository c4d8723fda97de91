// Targets that each answer yes or no, as those of `Task::multilabel` do.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "data/table.hpp"

namespace sprintnn {

/// Whether there are several targets that hold only yes, no, true, false, 0 and 1, and not only the numbers.
bool has_worded_labels(const Table& table);

/// The target's spellings of no and of yes. Throws `DataError` if it has other values.
std::array<std::string, 2> answers_of(const Table& table, const TargetColumn& target);

/// 0 or 1 for each target, row after row. `answers` has each target's two spellings.
std::vector<float> encode_labels(const Table& table, std::span<const std::string> answers);

}  // namespace sprintnn
