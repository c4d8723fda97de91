// Networks as model files hold them: `layers` for a chain, and `nodes` for any other graph.
// docs/internals/model-format.md has the members.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "net/network.hpp"

namespace sprintnn {

nlohmann::json network_to_json(const Network& network);

/// Throws `OptionError` or a JSON exception for what is malformed.
Network network_from_json(const nlohmann::json& description);

}  // namespace sprintnn
