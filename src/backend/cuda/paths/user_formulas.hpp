// Users' activations and losses as structs beside the built-in formulas. Pure host code.
#pragma once

#include <string>

#include "step/kernel_graph.hpp"

namespace sprintnn::cuda {

/// The name depends only on what it computes.
std::string type_of(const expr::UserFormula& formula);
/// Each once.
std::vector<expr::SharedFormula> user_activations(const KernelGraph& graph);
/// Of those that the graph has. They go before the rest of its source.
std::string user_definitions(const KernelGraph& graph);

}  // namespace sprintnn::cuda
