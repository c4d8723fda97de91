// What the host passes to the kernels. Compiled on both sides.
#pragma once

#include "core/random.hpp"
#include "graph/step_values.hpp"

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
};

/// The rows that a launch goes through.
struct RowList {
  const unsigned* rows;  ///< Null for the data's own order, starting at `first`.
  Index first;
  Index count;

  Index operator[](Index position) const { return rows != nullptr ? rows[position] : first + position; }
};

/// Weights and moments in the flat layout of `Network::shape`.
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
  Index forward_tiles;   ///< For each tile of outputs, a strip of input tiles that ends in the biases.
  Index backward_tiles;  ///< For each tile of inputs, a strip of output tiles; negative if none is needed.
};

/// A rectangle of weight tiles, one for each warp of the block that owns it.
struct Patch {
  LayerLayout layer;
  int first_output;
  int outputs;
  int first_input;
  int inputs;
  /// The first strips of the published operands. Odd steps read the inputs `odd_shift` strips further on.
  int input_strip;
  int odd_shift;
  int delta_strip;
};

/// A strip of ones, which stands in for the input of the biases.
constexpr int kOnesStrip = 0;

struct WorkerTasks {
  int first_row_tile;
  int row_tiles;
  int first_patch;
  int patches;
};

/// How many blocks have finished each stage, over all steps. Apart, so that polling one does not slow the
/// other.
struct StageCounters {
  alignas(256) unsigned rows;
  alignas(256) unsigned patches;
};

struct ResidentArguments {
  DeviceSamples samples;
  RowList list;
  const WorkerTasks* workers;
  char* packed_weights;
  float* outputs;
  // The rest is for training.
  DeviceState state;
  const Patch* patches;
  char* published;  ///< Strips of `row_tiles` tiles, one strip for each tile of a tensor's columns.
  const StepValues* values;
  StageCounters* counters;
  double* losses;  ///< One for each computing warp.
  int steps;
  int batch;
  int row_tiles;
  unsigned carriers;  ///< Blocks with rows.
  unsigned owners;    ///< Blocks with patches.
  float label_smoothing;
};

/// A row-major matrix of the layered path, with zeros in the columns that pad it to whole tiles.
struct DeviceMatrix {
  void* values;
  int columns;
  int pitch;
};

/// The layered path works on `padded_rows`, of which `list.count` are real.
struct LayeredBatch {
  RowList list;
  int padded_rows;
  StepValues step;
};

}  // namespace sprintnn::cuda
