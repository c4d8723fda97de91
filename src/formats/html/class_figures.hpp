// A classifier's confusion matrix, and each class's precision and recall.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "sprintnn/options.hpp"

namespace sprintnn::report {

/// As [actual][predicted].
std::vector<std::vector<std::size_t>> full_matrix(std::size_t classes, std::span<const Confusion> confusion);

/// The commonest first.
std::vector<Confusion> commonest_mistakes(std::span<const Confusion> confusion, std::size_t most);

/// With many classes, the commonest mistakes stand in for the matrix.
std::string classes_as_text(std::span<const std::string> classes, std::span<const Confusion> confusion);

/// "classes", and "confusion" with a row for each actual class, unless there are over a thousand.
nlohmann::ordered_json classes_as_json(std::span<const std::string> classes,
                                       std::span<const Confusion> confusion);

}  // namespace sprintnn::report
