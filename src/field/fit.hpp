#pragma once

#include "field/stored_field.hpp"
#include "sprintnn/field.hpp"

namespace sprintnn {

/// As `fit_field`.
FieldResult fit_stored_field(const StoredField& field, const FieldOptions& options);

}  // namespace sprintnn
