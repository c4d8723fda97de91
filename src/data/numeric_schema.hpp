#pragma once

#include "data/columns.hpp"

namespace sprintnn {

/// For a model that no table trained: as if one had had these columns of plain numbers, with the targets
/// last.
inline Schema numeric_schema(const std::vector<std::string>& features,
                             const std::vector<std::string>& targets) {
  Schema schema;
  for (const auto* const names : {&features, &targets}) {
    for (const std::string& name : *names) {
      (names == &features ? schema.roles.features : schema.roles.targets).push_back(schema.header.columns++);
      schema.header.names.push_back(name);
    }
  }
  schema.types.resize(features.size());
  return schema;
}

}  // namespace sprintnn
