#pragma once

#include <memory>
#include <utility>

#include "core/option_names.hpp"
#include "data/table.hpp"
#include "model/fitted_model.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn {

/// The library's way into the public value types.
struct Internals {
  static const Table& table(const Dataset& data) { return *data.table_; }
  static const FittedModel& fitted(const Model& model) { return *model.fitted_; }
  static Dataset dataset(Table table) {
    for (std::string& note : table.notes) note = for_caller(std::move(note));
    return Dataset(std::make_shared<const Table>(std::move(table)));
  }
  static Model model(FittedModel fitted) {
    return Model(std::make_shared<const FittedModel>(std::move(fitted)));
  }
};

}  // namespace sprintnn
