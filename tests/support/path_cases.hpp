// Which of the shared cases each back end is tested on.
#pragma once

#include <tuple>
#include <vector>

#include "support/backends.hpp"
#include "support/cases.hpp"

namespace sprintnn::test {

/// The streaming path trains only on batches of more than one block's rows, so it gets a larger one where the
/// case is not about its batch.
Case sized_for(const Backend& backend, Case c);

/// Every back end with every case that it takes on this machine, sized for it.
std::vector<std::tuple<Case, Backend>> cases_on_backends();

}  // namespace sprintnn::test
