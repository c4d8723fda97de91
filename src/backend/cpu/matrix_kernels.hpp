// The CPU's matrix routines, each for one thread. They are compiled for several instruction sets, and run the
// best that the processor has.
#pragma once

#include <array>

#include "matrix/conditioning.hpp"
#include "matrix/inversion_steps.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn::cpu {

/// The elements in a cache line, which is also the widest vector.
template <class T>
constexpr Index kLine = 64 / sizeof(T);
/// Every instruction set's block of registers divides these.
constexpr Index kTallestMicroPanel = 12;
template <class T>
constexpr Index kWidestColumnPanel = 2 * kLine<T>;

/// A packed block of the right factor stays in the second-level cache, while micro-panels of the left pass
/// it.
constexpr Index kPackedDepth = 256;
template <class T>
constexpr Index kPackedColumns = 1024 / sizeof(T);
/// Between the rows of a micro-panel. The extra line spreads them over the cache's sets.
template <class T>
constexpr Index kMicroPanelStride = kPackedDepth + kLine<T>;

template <class T>
struct ProductPart {
  MatrixView<T> left;
  MatrixView<T> right;
  T* product;
  Index product_stride;
  T* packed;  ///< Room for `kPackedDepth` rows of `right`, in whole column panels.
};

void multiply_part(const ProductPart<float>& part);
void multiply_part(const ProductPart<double>& part);

/// result = matrix × vector, straight from memory: each entry is used once, so packing would not pay. The
/// matrix's rows or its columns are contiguous.
void multiply_vector(const MatrixView<float>& matrix, const float* vector, float* result);
void multiply_vector(const MatrixView<double>& matrix, const double* vector, double* result);

constexpr Index kInversionBlockRows = 48;

/// The memory of one inversion. Rows start on a cache line, and are padded with zeros to whole lines.
template <class T>
struct Inversion {
  MatrixView<T> input;
  T* output = nullptr;
  InversionShape shape;
  Index stride = 0;
  T* work = nullptr;
  T* buffers = nullptr;  ///< `kPanelBuffers` packed panels.
  /// Two rows for each block: the absolute sums of its columns, plain and balanced.
  T* sums = nullptr;
  T* row_sizes = nullptr;
  T* column_sizes = nullptr;
  T* weights = nullptr;   ///< Positive until a column has served as a pivot, and then zero.
  int* pivots = nullptr;  ///< By row, its column.
  double norm = 0;        ///< Of the input.

  [[nodiscard]] T* row(Index index) const { return work + index * stride; }
  [[nodiscard]] T* sums_of(Index block) const { return sums + 2 * block * stride; }
  /// Over all blocks: plain and balanced.
  [[nodiscard]] std::array<T, 2> column_sums(Index column) const {
    std::array<T, 2> total{};
    for (Index block = 0; block < shape.blocks(); ++block) {
      total[0] += sums_of(block)[column];
      total[1] += sums_of(block)[stride + column];
    }
    return total;
  }
  [[nodiscard]] Index buffer_size() const {
    return shape.panel_rows * round_up(shape.size, kWidestColumnPanel<T>);
  }
};

/// `micro_panels` is the thread's own, of `kInversionBlockRows` × `kMicroPanelStride`.
void run_inversion_step(Inversion<float>& inversion, const InversionStep& step, float* micro_panels);
void run_inversion_step(Inversion<double>& inversion, const InversionStep& step, double* micro_panels);

/// Up to this size, each lane of a vector inverts a matrix of its own.
constexpr Index kLargestLaneMatrix = 12;

void invert_in_lanes(const MatrixView<float>& matrices, float* inverses, Conditioning* conditioning);
void invert_in_lanes(const MatrixView<double>& matrices, double* inverses, Conditioning* conditioning);

}  // namespace sprintnn::cpu
