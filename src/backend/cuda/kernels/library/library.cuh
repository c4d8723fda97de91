// The kernels between the cuBLASLt products of wide networks. They only move memory, so each thread takes a
// run of columns in one access. `Operand` is the type in which the products read: float or Bfloat16.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/library/arguments.hpp"
#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda::library {

struct Bfloat16 {
  unsigned short bits;

  Bfloat16() = default;
  explicit Bfloat16(float value) : bits(static_cast<unsigned short>(round_to_bf16_pair(value, 0))) {}
  explicit operator float() const { return __uint_as_float(static_cast<unsigned>(bits) << 16U); }
};

template <class T>
struct alignas(kRun * sizeof(T)) Run {
  T values[kRun];

  float operator[](int i) const { return static_cast<float>(values[i]); }
};

/// A place in a matrix of `columns` columns.
struct Cursor {
  Index row;
  int column;
  int columns;

  /// This thread's place, in a grid that takes `width` columns a thread, row after row.
  static Cursor of_thread(int columns, int width = kRun) {
    const Index thread = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
    const int across = ceil_div(columns, width);
    // A 64-bit division would take longer than the memory.
    const Index row = thread <= 0xffffffffLL ? static_cast<unsigned>(thread) / across : thread / across;
    return {row, static_cast<int>(thread - row * across) * width, columns};
  }

  template <class T>
  [[nodiscard]] T& at(const Matrix& matrix) const {
    return static_cast<T*>(matrix.values)[row * matrix.pitch + column];
  }

  template <class T>
  [[nodiscard]] Run<T> load(const Matrix& matrix) const {
    return reinterpret_cast<const Run<T>&>(at<T>(matrix));
  }

  /// Loads the run from a row of the caller's data, which has no padding.
  template <class T>
  [[nodiscard]] Run<T> load(const T* data, Index row_start) const {
    const T* start = data + row_start + column;
    if (columns % kRun == 0) return *reinterpret_cast<const Run<T>*>(start);
    Run<T> run{};
#pragma unroll
    for (int i = 0; i < kRun; ++i) run.values[i] = column + i < columns ? start[i] : T{};
    return run;
  }

  /// Stores `value(i)` for the run, and zeros in the padding.
  template <class T>
  __forceinline__ void store(const Matrix& matrix, auto value) const {
    Run<T> run;
#pragma unroll
    for (int i = 0; i < kRun; ++i) run.values[i] = T(column + i < columns ? value(i) : 0);
    reinterpret_cast<Run<T>&>(at<T>(matrix)) = run;
  }
};

inline int source_row(const Batch& batch, Index row) {
  return row < batch.job.rows(batch.step)
             ? static_cast<int>(batch.job.list[batch.job.start(batch.step) + row])
             : -1;
}

/// Writes the column of ones that makes a weight gradient's product yield the biases' too.
template <class Operand>
__global__ void mark_biases(Matrix inputs, int rows) {
  Cursor cursor = Cursor::of_thread(1);
  cursor.column = round_up(inputs.columns, kTile);
  if (cursor.row < rows) cursor.at<Operand>(inputs) = Operand(1);
}

template <class Operand>
__global__ void gather(Batch batch, Matrix inputs) {
  const Cursor cursor = Cursor::of_thread(inputs.columns);
  if (cursor.row >= batch.padded_rows) return;
  const DeviceSamples& samples = batch.job.samples;
  const int source = source_row(batch, cursor.row);
  const Run<float> shift = cursor.load(samples.shift, 0);
  const Run<float> scale = cursor.load(samples.scale, 0);
  const auto store = [&](auto x) {
    cursor.store<Operand>(inputs, [&](int i) { return (x[i] - shift[i]) * scale[i]; });
  };
  if (source < 0) {
    store(shift);
  } else if (samples.bytes != nullptr) {
    store(cursor.load(samples.bytes, samples.row_start(source, inputs.columns)));
  } else {
    store(cursor.load(samples.floats, samples.row_start(source, inputs.columns)));
  }
}

/// For targets that are the gradient by the outputs.
template <class Operand>
__global__ void gather_delta(Batch batch, Matrix delta) {
  const Cursor cursor = Cursor::of_thread(delta.columns);
  if (cursor.row >= batch.padded_rows) return;
  const DeviceSamples& samples = batch.job.samples;
  const int source = source_row(batch, cursor.row);
  const Run<float> values =
      source < 0 ? Run<float>{} : cursor.load(samples.targets, samples.row_start(source, delta.columns));
  cursor.store<Operand>(delta, [&](int i) { return values[i]; });
}

/// For activations that cuBLASLt cannot apply itself. The sums include the biases.
template <class Activation, class Output>
__global__ void activate(Batch batch, Matrix sums, int layer, float share, Matrix output, Matrix slope) {
  const Cursor cursor = Cursor::of_thread(output.columns);
  if (cursor.row >= batch.padded_rows) return;
  const DropoutMask dropout(share > 0 ? batch.job.values[batch.step].dropout_key : 0, layer, output.columns,
                            share);
  const Run<float> z = cursor.load<float>(sums);
  formula::Sloped results[kRun];
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const float kept = dropout.factor(static_cast<unsigned>(cursor.row), cursor.column + i);
    results[i] = Activation::at(z[i]);
    results[i] = {kept * results[i].value, kept * results[i].slope};
  }
  cursor.store<Output>(output, [&](int i) { return results[i].value; });
  if (slope.values != nullptr) cursor.store<float>(slope, [&](int i) { return results[i].slope; });
}

/// A warp for each row, which also gathers its targets. Each row's place in `losses` accumulates over the
/// steps.
template <class Loss, class Operand>
__global__ void loss_gradient(Batch batch, Matrix outputs, Matrix delta, double* losses) {
  Cursor cursor = Cursor::of_thread(kLanes, 1);
  if (cursor.row >= batch.padded_rows) return;
  cursor.columns = outputs.columns;
  const auto for_runs = [&](auto visit) {
#pragma unroll 2
    for (cursor.column = kRun * lane(); cursor.column < outputs.columns; cursor.column += kRun * kLanes)
      visit(cursor.load<float>(outputs));
  };
  const auto for_outputs = [&](auto visit) {
    for_runs([&](Run<float> z) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) visit(cursor.column + i < outputs.columns ? z[i] : kLowest);
    });
  };
  float largest = 0;
  float log_sum = 0;
  if constexpr (Loss::kSoftmax) {
    largest = kLowest;
    for_outputs([&](float z) { largest = fmaxf(largest, z); });
    for (int distance = kLanes / 2; distance > 0; distance /= 2)
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, distance));
    for_outputs([&](float z) { log_sum += expf(z - largest); });
    log_sum = logf(sum_lanes(log_sum));
  }

  const DeviceSamples& samples = batch.job.samples;
  const int source = source_row(batch, cursor.row);
  float weight = source < 0                   ? 0
                 : samples.weights != nullptr ? samples.weights[samples.row_start(source, 1)]
                                              : 1;
  if constexpr (!Loss::kSoftmax) weight /= static_cast<float>(outputs.columns);
  const bool numeric = source >= 0 && samples.classes == nullptr;
  const int label = source >= 0 && !numeric ? samples.classes[samples.row_start(source, 1)] : 0;
  const float per_row = 1 / static_cast<float>(batch.job.rows(batch.step));
  float loss = 0;
  for_runs([&](Run<float> z) {
    const Run<float> targets =
        numeric ? cursor.load(samples.targets, samples.row_start(source, outputs.columns)) : Run<float>{};
    cursor.store<Operand>(delta, [&](int i) {
      const float target =
          numeric ? targets[i]
                  : class_target(label, cursor.column + i, outputs.columns, batch.job.label_smoothing);
      const formula::Sloped term = Loss::at(z[i] - largest - log_sum, target, cursor.column + i);
      // A user's loss need not be finite for the zeros of a padding row.
      if (source < 0) return 0.0F;
      loss += weight * term.value;
      return weight * per_row * term.slope;
    });
  });
  loss = sum_lanes(loss);
  if (lane() == 0) losses[cursor.row] += loss;
}

/// Multiplies a delta by its slopes, in place. With a `gate`, `slope` is the ReLU output that they derive
/// from.
template <class Operand, class Slope>
__global__ void apply_slope(Batch batch, Matrix delta, Matrix slope, float gate) {
  const Cursor cursor = Cursor::of_thread(delta.columns);
  if (cursor.row >= batch.padded_rows) return;
  const Run<Operand> sums = cursor.load<Operand>(delta);
  const Run<Slope> slopes = cursor.load<Slope>(slope);
  cursor.store<Operand>(delta, [&](int i) {
    return sums[i] * (gate == 0 ? slopes[i] : slopes[i] > 0 ? gate : 0);
  });
}

/// Applies the optimiser, if there is a gradient, and rewrites the copies that the products read. The grid
/// has one column more than the weights, for the biases. `state` starts at this layer.
template <class Optimizer, class Operand, class Bias>
__global__ void update(Batch batch, Matrix gradient, int rows, DeviceState state, UpdateRule weight_rule,
                       UpdateRule bias_rule, Matrix weights, Bias* biases) {
  Cursor cursor = Cursor::of_thread(weights.columns + 1, 1);
  if (cursor.row >= rows) return;
  const bool is_bias = cursor.column == weights.columns;
  const Index i = is_bias ? static_cast<Index>(rows) * weights.columns + cursor.row
                          : cursor.row * weights.columns + cursor.column;
  if (is_bias) cursor.column = round_up(weights.columns, kTile);
  formula::Parameter next{state.weights[i], 0, 0};
  if (gradient.values != nullptr) {
    const StepValues step = batch.job.values[batch.step];
    next = Optimizer::advance({next.weight, state.first[i], state.second[i]}, cursor.at<float>(gradient),
                              step.under(is_bias ? bias_rule : weight_rule));
    state.weights[i] = next.weight;
    state.first[i] = next.first;
    state.second[i] = next.second;
  }
  if (is_bias) {
    biases[cursor.row] = Bias(next.weight);
  } else {
    cursor.at<Operand>(weights) = Operand(next.weight);
  }
}

extern "C" __global__ void store(Batch batch, Matrix outputs) {
  const Cursor cursor = Cursor::of_thread(outputs.columns, 1);
  if (cursor.row >= batch.job.rows(batch.step)) return;
  batch.job.outputs[(batch.job.start(batch.step) + cursor.row) * outputs.columns + cursor.column] =
      cursor.at<float>(outputs);
}

}  // namespace sprintnn::cuda::library
