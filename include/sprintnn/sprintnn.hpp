// The whole public API.
#pragma once

#include "sprintnn/dataset.hpp"
#include "sprintnn/device.hpp"
#include "sprintnn/error.hpp"
#include "sprintnn/field.hpp"
#include "sprintnn/matrix.hpp"
#include "sprintnn/model.hpp"
#include "sprintnn/options.hpp"
#include "sprintnn/pde.hpp"
#include "sprintnn/predictor.hpp"
#include "sprintnn/train.hpp"
#include "sprintnn/trainer.hpp"
