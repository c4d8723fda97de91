// The multiply and the inverse on a GPU, from and to the host's memory. The operands are valid and not empty.
#pragma once

#include <optional>

#include "backend/cuda/matrix/shapes.hpp"
#include "matrix/conditioning.hpp"
#include "matrix/phases.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn::cuda::matrix {

enum class Multiplier { fastest, own, cublas };

struct Call {
  int ordinal = 0;
  int threads = 1;  ///< Of the host, for the transfers.
  Multiplier multiplier = Multiplier::fastest;
  /// If given, the phases are kept apart and their times added to it.
  MatrixPhases* phases = nullptr;
  /// In place of the usual choices, so that tests reach every path with small matrices.
  std::optional<Tiling> tiling = {};
  std::optional<PanelShape> panel = {};
};

template <class T>
void multiply_matrices(const MatrixView<T>& left, const MatrixView<T>& right, T* product, const Call& call);

/// `conditioning` has an entry for each matrix.
template <class T>
void invert_matrices(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning,
                     const Call& call);

/// For comparison: one row-major matrix by cuSOLVER, or a batch by cuBLAS. A zero pivot is not reported.
template <class T>
void invert_by_vendor(const MatrixView<T>& matrices, T* inverses, const Call& call);

}  // namespace sprintnn::cuda::matrix
