// Brings an array's axes into the order of a model's pictures.
#pragma once

#include "model/fitted_model.hpp"
#include "sprintnn/dataset.hpp"

namespace sprintnn {

struct Table;

/// Throws `DataError` if the table's rows are pictures of another shape. Adds notes to the table.
void fit_picture_layout(const FittedModel& model, Table& table);

/// The same for data that may not have been read for this model. It is copied only if its values must move.
Dataset in_layout_of(const FittedModel& model, const Dataset& data);

}  // namespace sprintnn
