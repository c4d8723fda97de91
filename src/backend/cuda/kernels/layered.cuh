// The kernels between the cuBLASLt products of networks that are too large for the resident kernel.
// Each thread takes one element. `Operand` is the type in which the products read: float or Bfloat16.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/formulas.cuh"

namespace sprintnn::cuda {

struct Bfloat16 {
  unsigned short bits;

  explicit Bfloat16(float value) : bits(static_cast<unsigned short>(round_to_bf16_pair(value, 0))) {}
};

/// This thread's element of a grid that covers `columns` columns, row after row.
struct Element {
  Index row;
  int column;

  explicit Element(int columns) {
    const Index thread = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
    row = thread / columns;
    column = static_cast<int>(thread % columns);
  }

  template <class T>
  [[nodiscard]] T& of(const DeviceMatrix& matrix) const {
    return static_cast<T*>(matrix.values)[row * matrix.pitch + column];
  }
};

/// Writes the column of ones that makes a weight gradient's product yield the biases' too.
template <class Operand>
__global__ void mark_biases(DeviceMatrix inputs, int rows) {
  Element at(1);
  at.column = round_up(inputs.columns, kTile);
  if (at.row < rows) at.of<Operand>(inputs) = Operand(1);
}

template <class Operand>
__global__ void copy_weights(const float* weights, int rows, DeviceMatrix copy) {
  const Element at(copy.columns);
  if (at.row < rows) at.of<Operand>(copy) = Operand(weights[at.row * copy.columns + at.column]);
}

template <class Operand>
__global__ void gather_inputs(LayeredBatch batch, DeviceSamples samples, DeviceMatrix inputs) {
  const Element at(inputs.columns);
  if (at.row >= batch.padded_rows) return;
  float value = 0;
  if (at.row < batch.list.count) {
    const Index source = batch.list[at.row] * inputs.columns + at.column;
    value = samples.bytes != nullptr ? static_cast<float>(samples.bytes[source]) : samples.floats[source];
    value = (value - samples.shift[at.column]) * samples.scale[at.column];
  }
  at.of<Operand>(inputs) = Operand(value);
}

extern "C" __global__ void gather_targets(LayeredBatch batch, DeviceSamples samples, float smoothing,
                                          DeviceMatrix targets) {
  const Element at(targets.columns);
  if (at.row >= batch.list.count) return;
  const Index source = batch.list[at.row];
  at.of<float>(targets) = samples.classes != nullptr
                              ? class_target(samples.classes[source], at.column, targets.columns, smoothing)
                              : samples.targets[source * targets.columns + at.column];
}

template <class Activation, class Output>
__global__ void activate(LayeredBatch batch, DeviceMatrix sums, const float* biases, DropoutMask dropout,
                         DeviceMatrix output, DeviceMatrix slope) {
  const Element at(output.columns);
  if (at.row >= batch.padded_rows) return;
  const formula::Sloped result = Activation::at(at.of<float>(sums) + biases[at.column]);
  const float kept = dropout.factor(static_cast<unsigned>(at.row), at.column);
  at.of<Output>(output) = Output(kept * result.value);
  if (slope.values != nullptr) at.of<float>(slope) = kept * result.slope;
}

/// A warp for each row. Each row's place in `losses` accumulates over the steps.
template <class Loss, class Operand>
__global__ void loss_gradient(LayeredBatch batch, const float* weights, DeviceMatrix outputs,
                              DeviceMatrix targets, DeviceMatrix delta, double* losses) {
  Element at(kLanes);
  if (at.row >= batch.padded_rows) return;
  const auto reduce = [&](float value, auto term, auto combine) {
    for (at.column = lane(); at.column < outputs.columns; at.column += kLanes) {
      value = combine(value, term(at.of<float>(outputs)));
    }
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
    }
    return value;
  };
  const auto plus = [](float a, float b) { return a + b; };

  float largest = 0;
  float log_sum = 0;
  if constexpr (Loss::kSoftmax) {
    largest = reduce(kLowest, [](float z) { return z; }, [](float a, float b) { return fmaxf(a, b); });
    log_sum = logf(reduce(0, [&](float z) { return expf(z - largest); }, plus));
  }
  float weight = Loss::kSoftmax ? 1 : 1 / static_cast<float>(outputs.columns);
  if (at.row >= batch.list.count) {
    weight = 0;
  } else if (weights != nullptr) {
    weight *= weights[batch.list[at.row]];
  }
  const auto write_delta = [&](float z) {
    const formula::Sloped term = Loss::at(z - largest - log_sum, at.of<float>(targets));
    at.of<Operand>(delta) = Operand(weight * term.slope / static_cast<float>(batch.list.count));
    return weight * term.value;
  };
  const float loss = reduce(0, write_delta, plus);
  if (lane() == 0) losses[at.row] += loss;
}

template <class Operand>
__global__ void apply_slope(LayeredBatch batch, DeviceMatrix sums, DeviceMatrix slope, DeviceMatrix delta) {
  const Element at(delta.columns);
  if (at.row < batch.padded_rows) at.of<Operand>(delta) = Operand(at.of<float>(sums) * at.of<float>(slope));
}

/// The grid has one column more than the weights, for the biases. `state` starts at this layer.
template <class Optimizer, class Operand>
__global__ void update(StepValues step, DeviceMatrix gradient, int rows, DeviceState state,
                       DeviceMatrix copy) {
  Element at(copy.columns + 1);
  if (at.row >= rows) return;
  const bool is_bias = at.column == copy.columns;
  const Index i =
      is_bias ? static_cast<Index>(rows) * copy.columns + at.row : at.row * copy.columns + at.column;
  if (is_bias) at.column = round_up(copy.columns, kTile);
  const formula::Parameter next =
      Optimizer::advance({state.weights[i], state.first[i], state.second[i]}, at.of<float>(gradient),
                         is_bias ? step.without_decay() : step);
  state.weights[i] = next.weight;
  state.first[i] = next.first;
  state.second[i] = next.second;
  if (!is_bias) at.of<Operand>(copy) = Operand(next.weight);
}

extern "C" __global__ void store_outputs(LayeredBatch batch, DeviceMatrix outputs, float* destination) {
  const Element at(outputs.columns);
  if (at.row < batch.list.count) destination[at.row * outputs.columns + at.column] = at.of<float>(outputs);
}

}  // namespace sprintnn::cuda
