// What the planner is told about CPU threads.
#pragma once

#include "backend/engine.hpp"

namespace sprintnn::cpu {

Plan plan_training(const EngineSpec& spec, const Training& training);
Plan plan_prediction(const EngineSpec& spec);

}  // namespace sprintnn::cpu
