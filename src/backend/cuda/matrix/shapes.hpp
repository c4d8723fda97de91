// How the matrix kernels divide their work, and the lines that instantiate them. None of this needs a GPU.
#pragma once

#include "backend/cuda/kernels/matrix/arguments.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "matrix/inversion_steps.hpp"

namespace sprintnn::cuda::matrix {

/// As in kernels/matrix/product.cuh.
struct Tiling {
  int rows;
  int columns;
  int rows_each;
  int columns_each;
  int depth;
  int stages;
  int blocks_each;  ///< How many must fit on a multiprocessor.
};

/// The largest comes first.
template <class T>
std::span<const Tiling> tilings();

template <class T>
Tiling choose_tiling(Index rows, Index columns, Index batch, const GpuProperties& gpu);

template <class T>
struct ProductKernel {
  Tiling tiling;
  Reading left;
  Reading right;
  bool whole_packs;
  bool adds = false;

  [[nodiscard]] Source source() const;
  [[nodiscard]] Grid grid(Index rows, Index columns, Index batch) const;
};

constexpr int kLargestSmallInverse = kLanes;

template <class T>
Source small_inverse_source(int size);

/// As in kernels/matrix/panel.cuh.
struct PanelShape {
  int threads;
  int columns_each;
  int block_rows;
  /// The matrix's size if all of it fits in registers, and otherwise a multiple of 4.
  int panel_rows;

  [[nodiscard]] int blocks() const { return ceil_div(panel_rows, block_rows); }
  bool operator==(const PanelShape&) const = default;
};

template <class T>
PanelShape choose_panel(int size, Index batch, const GpuProperties& gpu);

template <class T>
Source panel_source(const PanelShape& shape);

/// The blocked inverse's kernels that serve every size, in the order of `steps_source`.
enum class StepKernel { load, weigh, clear_messages, take_factors, store, measure };

template <class T>
Source steps_source();

/// Each step covers as many rows as the look-ahead allows, since its launch spreads them over the GPU.
inline InversionShape inversion_shape(int size, const PanelShape& panel) {
  return {.size = size, .block_rows = panel.panel_rows, .panel_rows = panel.panel_rows, .step_rows = size};
}

/// Group i is step i, and lists the steps that it follows.
Plan plan_inversion(const InversionShape& shape);

}  // namespace sprintnn::cuda::matrix
