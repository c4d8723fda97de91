// What a user is shown of a table.
#pragma once

#include <string>
#include <vector>

#include "data/table.hpp"

namespace sprintnn {

struct FeatureSummary {
  Index missing = 0;
  /// Of the values that are present.
  float least = 0;
  float greatest = 0;
};

std::vector<FeatureSummary> summarize_features(const Table& table);

/// Such as "1.5 to 20", "2024-01-02 to 2024-03-04" or "3: 'a', 'b', 'c'".
std::string describe_values(const ColumnType& type, const FeatureSummary& summary, double offset = 0);

/// A few lines on the format, the kinds of features and their missing values.
std::vector<std::string> summarize(const Table& table);

}  // namespace sprintnn
