#pragma once

#include <string>
#include <string_view>

#include "divergence/analysis.hpp"

namespace sprintnn::report {

/// An HTML page: for each notable site the rate function, the tail against its bound, and the flagged
/// windows.
std::string divergence_report(std::string_view title, std::string_view introduction,
                              const divergence::Analysis& analysis);

}  // namespace sprintnn::report
