// Where a multiply or an inverse runs.
#pragma once

#include "devices/devices.hpp"
#include "matrix/conditioning.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn {

/// What `auto` weighs.
struct MatrixJob {
  bool float64 = false;
  double multiply_adds = 0;
  double bytes = 0;        ///< To and from a GPU.
  double least_bytes = 0;  ///< Of a GPU's memory.
};

template <class T>
MatrixJob product_job(const MatrixView<T>& left, const MatrixView<T>& right);

template <class T>
MatrixJob inverse_job(const MatrixView<T>& matrices, bool residual);

/// Whether a GPU should finish before `threads` CPU threads. Its start always counts, so that a result does
/// not depend on what ran before.
bool gpu_pays(const MatrixJob& job, int threads);

/// With no job, it only checks `execution`, and starts a GPU that is named.
ChosenDevice choose_matrix_device(const Execution& execution, const MatrixJob& job = {});

/// The factors are valid and not empty.
template <class T>
void multiply_on(const ChosenDevice& device, const MatrixView<T>& left, const MatrixView<T>& right,
                 T* product);

template <class T>
void invert_on(const ChosenDevice& device, const MatrixView<T>& matrices, T* inverses,
               Conditioning* conditioning);

}  // namespace sprintnn
