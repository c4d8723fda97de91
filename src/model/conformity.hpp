// Checks that a table is one that a model can take, and stores its values as the model needs them.
#pragma once

#include <optional>

#include "data/table.hpp"
#include "model/fitted_model.hpp"
#include "sprintnn/dataset.hpp"

namespace sprintnn {

/// A copy with the model's offsets and codes, and with its missing numbers as gaps. Nothing if the table has
/// all that, as one that was read for the model does. Throws `DataError` if its features are other ones.
std::optional<Table> with_values_for(const FittedModel& model, const Table& table);

/// The same, with the axes of pictures in the model's order too. It is copied only if a value must change.
Dataset conformed(const FittedModel& model, const Dataset& data);

/// The map that takes a conforming table's rows into the model.
InputMap input_map_for(const FittedModel& model, const Table& table);

}  // namespace sprintnn
