// The part of a model's description that says how its training data was read.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "data/reading.hpp"

namespace sprintnn {

nlohmann::json reading_to_json(const Reading& reading);

/// Throws `std::out_of_range` or one of the JSON library's exceptions if it is malformed.
Reading reading_from_json(const nlohmann::json& object, std::size_t features, std::size_t targets);

}  // namespace sprintnn
