// Plain loops: the oracle for the tuned code, and the baseline of `bench matrices`.
#pragma once

#include <functional>

#include "matrix/conditioning.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn::reference {

using RowWork = std::function<void(Index first, Index end)>;
/// Has `work` done for all of `rows`, in ranges, on any threads.
using RowSharing = std::function<void(Index rows, const RowWork& work)>;

inline void on_this_thread(Index rows, const RowWork& work) { work(0, rows); }

template <class T>
void multiply_matrices(const MatrixView<T>& left, const MatrixView<T>& right, T* product,
                       const RowSharing& share = on_this_thread);

/// Gauss-Jordan elimination, one pivot at a time. `conditioning` has an entry for each matrix.
template <class T>
void invert_matrices(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning,
                     const RowSharing& share = on_this_thread);

}  // namespace sprintnn::reference
