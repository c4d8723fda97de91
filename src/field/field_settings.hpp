// What `FieldOptions` leaves unset.
#pragma once

#include "devices/devices.hpp"
#include "field/stored_field.hpp"
#include "net/network.hpp"
#include "sprintnn/field.hpp"
#include "step/optimizer_schedule.hpp"

namespace sprintnn {

struct FieldSettings {
  /// Throws `OptionError` for options that are wrong.
  FieldSettings(const StoredField& field, const FieldOptions& options);

  std::string layers;
  Network network;
  ChosenDevice device;
  Training training;
  OptimizerSchedule schedule;
};

}  // namespace sprintnn
