#pragma once

#include "data/targets.hpp"
#include "expr/loss_function.hpp"

namespace sprintnn {

/// A user's loss is in the target's own units. This gives it in terms of the scaled outputs and targets, and
/// divides it by its mean slope at the start, so that the usual learning rates suit it. Throws `DataError`
/// for a row at which it is not finite there.
LossFunction for_scaled_targets(const LossFunction& loss, const TargetEncoding& targets, const Table& table);

}  // namespace sprintnn
