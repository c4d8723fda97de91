#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "sprintnn/dataset.hpp"
#include "sprintnn/model.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

struct TrainResult {
  Model model;
  std::string device;   ///< Where it ran, as `Execution::device` names it.
  Precision precision;  ///< Never `automatic`.
  Schedule schedule;    ///< Never `automatic`.
  std::size_t rows;     ///< Rows trained on, without those held out.
  std::size_t steps;
  int epochs;
  int best_epoch;  ///< The epoch whose weights `model` holds.
  double loss;     ///< Mean training loss of that epoch.
  std::optional<Metrics> validation;
  double seconds;
};

/// The same data, options, seed and device give a bit-identical model.
TrainResult train(const Dataset& data, const TrainOptions& options = {});

}  // namespace sprintnn
