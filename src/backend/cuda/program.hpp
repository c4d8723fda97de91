#pragma once

#include <span>
#include <string>

#include "backend/cuda/gpu.hpp"
#include "backend/cuda/kernels/arguments.hpp"
#include "graph/step_graph.hpp"

namespace sprintnn::cuda {

/// What the engine lends its programs. It outlives them.
struct Workspace {
  const Gpu& gpu;
  const Network& network;
  Precision precision;
  DeviceState state;
  DeviceSamples samples;
};

/// One way to run a training or a prediction graph on the GPU. It keeps the weights in a form of its own.
class Program {
 public:
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  /// Must follow any change to the workspace's weights that this program did not make.
  virtual void load_weights() = 0;

  /// For a training graph. Returns the sum of the rows' losses.
  virtual double train(const RowList& rows, std::span<const StepValues> values) = 0;

  /// For a prediction graph, on as many rows as it was made for. `outputs` is device memory.
  virtual void predict(const RowList& rows, float* outputs) = 0;

  [[nodiscard]] virtual std::string schedule() const = 0;
};

}  // namespace sprintnn::cuda
