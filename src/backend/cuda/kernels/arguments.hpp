// What the host passes to the kernels. Compiled on both sides.
#pragma once

#include "core/periodic_columns.hpp"
#include "core/random.hpp"
#include "step/step_values.hpp"

namespace sprintnn::cuda {

constexpr int kLanes = 32;

/// As `Samples`, on the device. The scaling is padded with zeros to whole tiles.
struct DeviceSamples {
  const float* floats;
  const unsigned char* bytes;
  const int* classes;
  const float* targets;
  const float* weights;
  const float* shift;
  const float* scale;
  /// For each embedding, a category, or -1. Only records have them.
  const int* codes = nullptr;
  /// If not 0, the arrays are interleaved, in a record of this many values for each row.
  int record = 0;
  /// If not 0, `floats` lies column after column, this far apart. Only `copy_rows` takes that.
  int column_pitch = 0;

  /// The distance between two rows of an array that has `columns` columns.
  [[nodiscard]] constexpr int pitch(int columns) const { return record != 0 ? record : columns; }
  [[nodiscard]] constexpr Index row_start(int row, int columns) const {
    return static_cast<Index>(row) * pitch(columns);
  }
};

/// The rows that a job goes through.
struct RowList {
  const unsigned* rows;  ///< Null for the data's own order, starting at `first`.
  Index first;
  Index count;

  Index operator[](Index position) const { return rows != nullptr ? rows[position] : first + position; }
};

/// Nanoseconds on the GPU's clock.
struct TaskStamp {
  unsigned long long start;
  unsigned long long end;
  int multiprocessor;
};

struct EmbeddingTable;
struct CodeUse;

/// A network's embeddings; see embedding/arguments.hpp.
struct Lookups {
  const EmbeddingTable* tables;
  const CodeUse* uses;
  int count;
  int inputs;  ///< That they fill together.
  int widest;
  int padding = 0;  ///< Jobs are compared byte by byte.
};

/// Consecutive steps of training, or consecutive batches of a prediction.
struct Job {
  DeviceSamples samples;
  RowList list;
  const StepValues* values;  ///< One for each step; a prediction needs them only for dropout.
  float* outputs;
  TaskStamp* stamps;  ///< Null unless the tasks are to be timed.
  int steps;
  int batch;
  float label_smoothing;
  /// Added to a kernel's own step number, so that a CUDA graph can be replayed for later steps.
  int first_step;
  Lookups lookups = {};

  /// A batch that holds the whole list is the same in every step.
  [[nodiscard]] Index start(int step) const {
    return list.count <= batch ? 0 : static_cast<Index>(step) * batch;
  }
  [[nodiscard]] int rows(int step) const {
    return list.count - start(step) < batch ? static_cast<int>(list.count - start(step)) : batch;
  }
};

/// Weights and moments in the flat layout of the parameters.
struct DeviceState {
  float* weights;
  float* first;
  float* second;
};

/// Where one layer's parameters are, in the flat state and among the packed tiles.
struct LayerLayout {
  int inputs;
  int outputs;
  Index weights;
  Index forward_tiles;   ///< For each tile of outputs, a panel of input tiles that ends in the biases.
  Index backward_tiles;  ///< For each tile of inputs, a panel of output tiles; negative if none is needed.
  /// The size of a convolution's window, or 0 for a dense layer. Its packed weights follow
  /// `conv::FilterLayout`.
  int taps = 0;
  UpdateRule weight_rule = {};
  UpdateRule bias_rule = {};
};

/// The layers that one launch packs.
struct LayersToPack {
  static constexpr int kMost = 16;
  LayerLayout layers[kMost];  // NOLINT(modernize-avoid-c-arrays): shared with device code.
};

/// Where a block's ring of slots lies in its shared memory; see ring.cuh.
struct RingPlace {
  int offset;
  int slots;
  int slot_bytes;
};

/// A rectangle of weight tiles that one block updates.
struct WeightPatch {
  LayerLayout layer;
  int first_output;
  int outputs;
  int first_input;
  int inputs;
  /// The first panels of the published operands. Odd steps read the inputs `odd_shift` panels further on.
  int input_panel;
  int odd_shift;
  int delta_panel;
};

}  // namespace sprintnn::cuda
