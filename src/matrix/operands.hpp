// What `matmul` and `inverse` check before they start.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/arithmetic.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn {

template <class T>
constexpr std::string_view kTypeName = sizeof(T) == 4 ? "float32" : "float64";

/// Such as "3 x 4", or "10 x 3 x 4" for a batch.
template <class T>
std::string shape_of(const MatrixView<T>& view);

/// Throws unless the view has no negative extent, has memory, and lies apart from `result`.
template <class T>
void check_operand(const MatrixView<T>& view, std::span<T> result);

/// Throws unless a result has room for exactly this many matrices of this shape.
void check_result_size(std::size_t size, Index batch, Index rows, Index columns);

/// Throws unless the two can be multiplied.
template <class T>
void check_factors(const MatrixView<T>& left, const MatrixView<T>& right);

}  // namespace sprintnn
