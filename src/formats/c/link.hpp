// Prints `TargetEncoding::decode` and its derivative.
#pragma once

#include <string>

#include "formats/c/source.hpp"
#include "model/fitted_model.hpp"

namespace sprintnn::c {

/// The network with the part of the link that nodes can express, so that `reverse` differentiates that part.
/// It has an output for each of the model's. What remains is at most a softmax, or the sorting of quantiles.
Member with_link_nodes(Member member, const TargetEncoding& targets);

/// A statement that applies the rest of the link to such a network's outputs.
std::string finish_link(Source& source, const TargetEncoding& targets, const Place& outputs,
                        const Place& values);

/// A statement that writes the derivatives of `values[output]` by those outputs.
std::string link_slopes(Source& source, const TargetEncoding& targets, const Place& outputs,
                        const Place& values, const Place& slopes);

/// Whether the values are then brought to the targets' units by their spreads.
bool has_spreads(const TargetEncoding& targets);

}  // namespace sprintnn::c
