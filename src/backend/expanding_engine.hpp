#pragma once

#include <functional>
#include <memory>

#include "backend/engine.hpp"

namespace sprintnn {

/// For a back end whose gather knows only plain input maps: encodes all the rows on the host when they are
/// bound, at four bytes for each input of each row.
std::unique_ptr<Engine> with_expanded_inputs(EngineSpec spec,
                                             const std::function<std::unique_ptr<Engine>(EngineSpec)>& make);

}  // namespace sprintnn
