#pragma once

#include <functional>
#include <span>

#include "core/lattice.hpp"
#include "model/fitted_model.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn {

/// Takes the unit box to where the network expects its coordinates.
InputMap unit_box_map(const Network& network);

/// Is given some cells, from `first` on, with their predictions in the targets' own units.
using CellVisitor = std::function<void(Index first, std::span<const double> values)>;

/// Predicts the centre of every cell in their order, in bounded memory.
void predict_cells(const FittedModel& model, std::span<const Index> sides, const Execution& execution,
                   const CellVisitor& visit);

}  // namespace sprintnn
