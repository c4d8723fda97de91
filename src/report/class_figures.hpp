// A classifier's confusion matrix, and each class's precision and recall.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "sprintnn/options.hpp"

namespace sprintnn::report {

/// With many classes, the commonest mistakes stand in for the matrix.
std::string classes_as_text(std::span<const std::string> classes, std::span<const Confusion> confusion);

/// "classes", and "confusion" with a row for each actual class, unless there are over a thousand.
nlohmann::ordered_json classes_as_json(std::span<const std::string> classes,
                                       std::span<const Confusion> confusion);

}  // namespace sprintnn::report
