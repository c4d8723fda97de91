// Turns a user's `Execution` into a back end.
#pragma once

#include <memory>
#include <string>

#include "backend/engine.hpp"

namespace sprintnn {

/// A device, precision and thread count with nothing left to choose.
struct ChosenDevice {
  enum class Kind { reference, cpu, cuda };

  Kind kind = Kind::cpu;
  int ordinal = 0;
  Precision precision = Precision::fp32;
  int threads = 1;

  [[nodiscard]] std::string name() const;
};

/// What `auto` weighs.
struct JobSize {
  bool training = false;
  double multiply_adds = 0;
  double steps = 0;
  double bytes = 0;  ///< To and from the device.
};

/// Whether a GPU should finish the job before `threads` CPU threads. Its start always counts, so that
/// the choice, and with it the model, does not depend on what ran before.
bool gpu_pays(const JobSize& job, int threads);

ChosenDevice choose_device(const Execution& execution, const JobSize& job);

/// Fills in the spec's precision and threads.
std::unique_ptr<Engine> make_engine(EngineSpec spec, const ChosenDevice& device);

}  // namespace sprintnn
