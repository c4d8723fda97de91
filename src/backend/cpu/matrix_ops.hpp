// The tuned multiply and inverse, on threads. The operands are valid and not empty, and the results do not
// depend on the number of threads.
#pragma once

#include "matrix/conditioning.hpp"
#include "matrix/inversion_steps.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn::cpu {

template <class T>
void multiply_matrices(const MatrixView<T>& left, const MatrixView<T>& right, T* product, int threads);

/// `conditioning` has an entry for each matrix.
template <class T>
void invert_matrices(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning, int threads);

InversionShape inversion_shape(Index size);
Plan plan_inversion(const InversionShape& shape, int threads);

}  // namespace sprintnn::cpu
